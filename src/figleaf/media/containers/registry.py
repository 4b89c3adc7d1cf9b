"""The table of container formats, and the members of any file."""

import re
from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import NamedTuple

from figleaf.media.archives import compressed, tar, volumes, zip
from figleaf.media.archives.rar_blocks import RAR4, RAR5
from figleaf.media.carving.search import carved_members, may_hold_more
from figleaf.media.containers.holder import ContainerFormat, Holder
from figleaf.media.containers.members import ExpansionBudget, Members, TooLarge
from figleaf.media.image import metadata, parts, png_surplus
from figleaf.media.image.tiff import MAGICS
from figleaf.media.mail.headers import is_mail
from figleaf.media.sqlite.journal import is_journal
from figleaf.media.text.encoded_files import encoded_members, may_hold_encoded
from figleaf.media.video import attachments, cover_art, edit_lists, packet_ranges, unplayed


def _begins(signature: bytes) -> Callable[[Holder], object]:
    pattern = re.compile(signature, re.DOTALL)
    return lambda it: pattern.match(it.head)


def _imported(name: str) -> Callable[[Holder, ExpansionBudget], Members]:
    """A reader that is loaded only once a file needs it."""
    return lambda it, budget: iter(resolve_name(f"figleaf.media.{name}")(it, budget))


def _is_pdf(it: Holder) -> bool:
    head = it.head[:1024]
    return head.lstrip().startswith(b"%PDF-") or (b"%PDF-" in head and b"startxref" in it.tail)


_is_rar = _begins(re.escape(RAR4) + b"|" + re.escape(RAR5))
_is_ole = _begins(rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
_is_database_or_log = _begins(rb"SQLite format 3\0|\x37\x7f\x06[\x82\x83]")
_is_rtf = _begins(rb"(?:\xef\xbb\xbf)?\s*\{\\rtf")
_is_metafile = _begins(rb"\xd7\xcd\xc6\x9a|[\1\2]\0\t\0\0[\1\3]|\x01\0\0\0.{36} EMF")
_is_png = _begins(rb"\x89PNG")
_is_movie = _begins(rb".{4}(?:ftyp(?!hei|hev|mif|msf|avi[fs])|moov|mdat|wide|free|skip|pnot)")

_ARCHIVES = (
    ContainerFormat("zip", lambda it: zip.SIGNATURE.match(it.head), zip.zip_members),
    ContainerFormat("tar", lambda it: tar.is_tar(it.head), tar.tar_members),
    ContainerFormat("gz", compressed.GZIP.matches, compressed.GZIP.members),
    ContainerFormat("bz2", compressed.BZIP2.matches, compressed.BZIP2.members),
    ContainerFormat("xz", compressed.XZ.matches, compressed.XZ.members),
    ContainerFormat("zst", compressed.ZSTD.matches, compressed.ZSTD.members),
    ContainerFormat(
        "7z", _begins(rb"7z\xbc\xaf'\x1c"), _imported("archives.sevenzip:sevenzip_members")
    ),
    ContainerFormat("rar", _is_rar, _imported("archives.rar:rar_members")),
    ContainerFormat("cab", _begins(rb"MSCF\0{4}"), _imported("archives.libarchive:cab_members")),
)
_NUMBERED = volumes.NumberedSet(_ARCHIVES)

# The first that matches reads the file, which has no content of its own.
FORMATS = (
    # A volume can begin with anything, so these come first.
    ContainerFormat("split archive", _NUMBERED.matches, _NUMBERED.members),
    ContainerFormat("split archive", volumes.is_spanned_zip, volumes.spanned_zip_members),
    ContainerFormat("split archive", volumes.is_lone_volume, volumes.lone_volume_members),
    *_ARCHIVES,
    ContainerFormat("ole", _is_ole, _imported("documents.ole:compound_members")),
    ContainerFormat("tnef", _begins(rb"x\x9f>\""), _imported("mail.tnef:tnef_members")),
    ContainerFormat("sqlite", _is_database_or_log, _imported("sqlite.members:database_members")),
    ContainerFormat(
        "mail", lambda it: is_mail(it.head, it.suffix), _imported("mail.mime:mail_members")
    ),
    ContainerFormat("rtf", _is_rtf, _imported("documents.rtf:rtf_members")),
    ContainerFormat("metafile", _is_metafile, _imported("documents.metafile:metafile_members")),
    ContainerFormat("pdf", _is_pdf, _imported("documents.pdf:pdf_members")),
    # These have little or no signature, so they come last.
    ContainerFormat("zlib", compressed.ZLIB.matches, compressed.ZLIB.members),
    ContainerFormat("lzma", compressed.LZMA.matches, compressed.LZMA.members),
    ContainerFormat("sqlite journal", is_journal, _imported("sqlite.members:journal_members")),
)

# Of any other file, which is judged as a picture, video or text too. All that match are read.
PARTS = (
    ContainerFormat("zip", zip.ends_in_zip, zip.zip_members),
    ContainerFormat("mp4", _is_movie, edit_lists.hidden_frames),
    ContainerFormat("mp4", _is_movie, attachments.thumbnails),
    ContainerFormat("mp4", _is_movie, unplayed.unlisted_frames),
    ContainerFormat("mkv", _begins(rb"\x1a\x45\xdf\xa3"), attachments.attachments),
    ContainerFormat("sound", cover_art.may_be_sound, cover_art.covers),
    ContainerFormat("ogg", _begins(rb"OggS"), cover_art.cover_pages),
    ContainerFormat("video", packet_ranges.is_unmeasured, packet_ranges.cover_packets),
    ContainerFormat("video", unplayed.is_transport_stream, unplayed.data_tracks),
    ContainerFormat("image", parts.may_have_alpha, parts.under_transparency),
    ContainerFormat("heif", _begins(parts.HEIF_BRANDS), parts.heif_items),
    ContainerFormat("ico", _begins(rb"\0\0\x01\0"), parts.icon_sizes),
    ContainerFormat("jpg", parts.has_plain_thumbnail, parts.exif_thumbnail),
    ContainerFormat("jpg", metadata.has_split_segments, metadata.jpeg_metadata),
    ContainerFormat("png", _is_png, metadata.png_metadata),
    ContainerFormat("png", _is_png, png_surplus.surplus),
    ContainerFormat("gif", _begins(rb"GIF8[79]a"), metadata.gif_metadata),
    ContainerFormat("jxl", _begins(rb"\0\0\0\x0cJXL "), metadata.jpeg_xl_metadata),
    ContainerFormat("psd", _begins(rb"8BPS\0"), parts.psd_layers),
    ContainerFormat("tif", lambda it: it.head.startswith(MAGICS), parts.tiff_subfiles),
    # It looks at what the others leave, so it comes last.
    ContainerFormat("text", may_hold_encoded, encoded_members),
)


class Container(NamedTuple):
    holder: Holder
    formats: Sequence[ContainerFormat]
    has_own_content: bool

    def members(self, budget: ExpansionBudget) -> Members:
        """Those of its formats, and then all that a search of its other bytes finds."""
        fault: Exception | None = None
        for each in self.formats:
            try:
                yield from each.members(self.holder, budget)
            except TooLarge:
                raise
            except Exception as error:  # what it did not get to is still searched
                fault = fault or error
        yield from carved_members(self.holder, budget)
        if fault is not None:
            raise fault


def container_in(holder: Holder) -> Container | None:
    """None if it can hold no other file."""
    if whole := next((it for it in FORMATS if it.matches(holder)), None):
        return Container(holder, [whole], has_own_content=False)
    found = [it for it in PARTS if it.matches(holder)]
    return Container(holder, found, True) if found or may_hold_more(holder) else None
