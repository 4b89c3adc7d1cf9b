"""The rows of the table of container formats for images."""

import re

from figleaf.media.archives.holder import ContainerFormat, Holder
from figleaf.media.image import parts
from figleaf.media.image.tiff import MAGICS

_HEIF_BRANDS = rb"....ftyp(?:avi[fs]|hei[cmsx]|hev[cmsx]|mif[123]|msf1)"
_HEIF = re.compile(_HEIF_BRANDS, re.DOTALL)
# Not GIF, whose one transparent colour can hide nothing.
_MAY_HAVE_ALPHA = re.compile(
    rb"\x89PNG.{8}(?:CgBI|IHDR.{9}[\3\4\6])|RIFF....WEBPVP8[LX]|BM.{26}\x20|II[*+]\0|MM\0[*+]"
    rb"|\0\0\x01\0|8BPS|qoif|DDS |\x01\xda|\xff\n|\0\0\0\x0c(?:JXL |jP  )|\xffO\xffQ|"
    + _HEIF_BRANDS,
    re.DOTALL,
)
_NO_COMPRESSION = (b"\3\1\3\0\1\0\0\0\1\0", b"\1\3\0\3\0\0\0\1\0\1")  # as TIFF entries


def _may_have_alpha(it: Holder) -> object:
    return _MAY_HAVE_ALPHA.match(it.head) or it.suffix == "tga"


def _has_plain_thumbnail(it: Holder) -> bool:
    if not it.head.startswith(b"\xff\xd8") or (at := it.head.find(b"Exif\0\0", 0, 1024)) < 0:
        return False
    return _NO_COMPRESSION[it.head[at + 6 : at + 8] == b"MM"] in it.head


def _has_exif_as_text(it: Holder) -> bool:
    return it.head.startswith(b"\x89PNG") and b"Raw profile type " in it.head


FORMATS = (
    ContainerFormat("image", _may_have_alpha, parts.under_transparency, True),
    ContainerFormat("heif", lambda it: _HEIF.match(it.head), parts.heif_items, True),
    ContainerFormat("ico", lambda it: it.head.startswith(b"\0\0\1\0"), parts.icon_sizes, True),
    ContainerFormat("jpg", _has_plain_thumbnail, parts.exif_thumbnail, True),
    ContainerFormat("png", _has_exif_as_text, parts.png_thumbnail, True),
    ContainerFormat("psd", lambda it: it.head.startswith(b"8BPS\0"), parts.psd_layers, True),
    ContainerFormat("tif", lambda it: it.head.startswith(MAGICS), parts.tiff_subfiles, True),
)
