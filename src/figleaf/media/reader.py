"""Tells files apart by content, and hands each to its reader."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple

import filetype
import numpy as np
from PIL import Image

from figleaf.encoding import STRAY_CONTROL_SHARE, looks_like_text
from figleaf.fileio import open_regular, suffix_of
from figleaf.media.contents import Contents, Progress
from figleaf.media.errors import MediaKind, NotMedia, UnknownContainer, Unreadable
from figleaf.media.image.pil_images import PillowImage, open_pixels
from figleaf.media.image.raw import has_raw_signature
from figleaf.media.image.reader import open_image
from figleaf.media.limits import MAX_IMAGE_PIXELS, refuse_over
from figleaf.media.picture import Pixels
from figleaf.media.text.reader import open_text
from figleaf.options import SIGNATURE_BYTES

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Pixels | PillowImage

# These tell a broken picture, which is an error, from a file that never held one,
# which is skipped.
_IMAGE_SUFFIXES = "apng avif bmp gif heic heif jfif jp2 jpe jpeg jpg jxl png tga tif tiff webp"
_VIDEO_SUFFIXES = "3g2 3gp asf avi flv m2ts m4v mkv mov mp4 mpeg mpg mxf ogv rm rmvb vob webm wmv"
_KIND_BY_SUFFIX: dict[str, MediaKind] = {
    **dict.fromkeys(_IMAGE_SUFFIXES.split(), "image"),
    **dict.fromkeys(_VIDEO_SUFFIXES.split(), "video"),
}
_TEXT_SUFFIXES = ("ass", "csv", "htm", "html", "jsonl", "md", "srt", "tsv", "txt", "vtt")
_MAY_HOLD_VIDEO = ("video/", "audio/", "application/x-shockwave-flash")
_MOTION_JPEG_START = re.compile(
    rb"\xff\xd8\xff|\s*--[ -~]+\r?\n"
)  # a JPEG, or a multipart boundary
# These may begin with nothing but printable bytes. Shorter signatures, such as "BM", begin prose.
_PRINTABLE_FORMATS = re.compile(
    rb"P[1-7Ff]\s+(?:#|\d+\s+\d|WIDTH)|YUV4MPEG2 |\s*%PDF-|%!PS|\{\\rtf|!<arch>|/\* XPM"
    rb"|\x89PNG|GIF8[79]a|\xff\xd8\xff"
    rb"|#EXTM3U|ffconcat "  # a playlist would pass for a clean video
)


@contextmanager
def open_source(source: Path | bytes, progress: Progress) -> Iterator[Contents]:
    """For a file that is no container. Raises `NotMedia`, `Unreadable` or `OSError`."""
    if isinstance(source, bytes):
        yield open_file(BytesIO(source), "", progress)
    elif (file := open_regular(os.fspath(source))) is None:
        raise NotMedia("not a regular file")
    else:
        with file:
            yield open_file(file, suffix_of(source), progress)


def open_array(array: Pixels) -> Contents:
    is_picture = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if array.dtype != np.uint8 or not is_picture or not array.size:
        raise Unreadable(
            "an array must be uint8, height x width, and grey, RGB or RGBA; "
            f"this one is {array.dtype} with shape {array.shape}",
            "image",
        )
    refuse_over(MAX_IMAGE_PIXELS, array.shape[0] * array.shape[1], "pixels", "image")
    return open_pixels(Image.fromarray(array), None, lambda _: None)


@dataclass
class SniffedFile:
    """A file, and what its name and first bytes suggest."""

    file: BinaryIO
    suffix: str
    head: bytes

    @cached_property
    def mime(self) -> str:
        if has_raw_signature(self.head):  # a CR3 would pass for a video
            return "image/x-raw"
        return filetype.guess_mime(self.head) or ""

    @property
    def named_kind(self) -> MediaKind | None:
        return _KIND_BY_SUFFIX.get(self.suffix)

    @property
    def is_motion_jpeg(self) -> bool:
        """By its content it is one JPEG."""
        return self.suffix in ("mjpeg", "mjpg") and self.mime == "image/jpeg"

    @property
    def may_be_video(self) -> bool:
        """FFmpeg would take some programs and archives for bare video streams."""
        return not self.mime or self.mime.startswith(_MAY_HOLD_VIDEO) or self.is_motion_jpeg

    def is_text(self, stray_share: float = 0.0) -> bool:
        if self.named_kind or _PRINTABLE_FORMATS.match(self.head):
            return False
        return looks_like_text(self.head, stray_share)


class Reader(NamedTuple):
    matches: Callable[[SniffedFile], bool]
    open: Callable[[SniffedFile, Progress], Contents | None]
    """Gives None to pass the file on, and raises to refuse it. A large library is imported here."""


def _open_text(it: SniffedFile, progress: Progress) -> Contents:
    return open_text(it.file, progress)


def _open_image(it: SniffedFile, progress: Progress) -> Contents | None:
    image = open_image(it.file, progress, ("TGA",) if it.suffix == "tga" else ())  # no signature
    if image is None and it.mime.startswith("image/"):
        raise Unreadable(f"damaged or unsupported image ({it.mime})", "image")
    return image


def _open_video(it: SniffedFile, progress: Progress) -> Contents | None:
    from figleaf.media.video.reader import open_video  # a scan of photos never loads FFmpeg

    try:
        video = open_video(it.file, progress, "mjpeg" if it.is_motion_jpeg else None)
    except UnknownContainer as error:
        if it.mime.startswith("video/") or it.head[4:8] == b"ftyp":
            raise
        if it.mime.startswith("audio/"):
            raise NotMedia("sound only") from error
        return None
    is_guess = not it.mime and not _MOTION_JPEG_START.match(it.head)
    return None if is_guess and _passes_for_motion_jpeg(it.file) else video


def _passes_for_motion_jpeg(file: BinaryIO) -> bool:
    """FFmpeg takes any file with a few JPEGs in it for that, such as a thumbnail cache."""
    import av

    position = file.tell()
    try:
        file.seek(0)
        only = {"protocol_whitelist": "none", "format_whitelist": "mjpeg"}
        av.open(file, "r", container_options=only, options={"max_pixels": "1"}).close()
    except (av.FFmpegError, OSError, ValueError):
        return False
    finally:
        file.seek(position)
    return True


# Tried in this order. Formats that hold other files are in `containers.registry.FORMATS`.
READERS = (
    Reader(SniffedFile.is_text, _open_text),
    Reader(lambda it: not (it.mime.startswith("video/") or it.is_motion_jpeg), _open_image),
    Reader(lambda it: it.may_be_video, _open_video),
    Reader(lambda it: it.may_be_video and it.is_text(STRAY_CONTROL_SHARE), _open_text),
)


def open_file(file: BinaryIO, suffix: str, progress: Progress) -> Contents:
    """Raises `NotMedia`, `Unreadable` or `OSError`."""
    file.seek(0)
    sniffed = SniffedFile(file, suffix, file.read(SIGNATURE_BYTES))
    if sniffed.head or suffix in _TEXT_SUFFIXES:
        for reader in READERS:
            if reader.matches(sniffed) and (contents := reader.open(sniffed, progress)):
                return contents
    raise _refusal(sniffed)


def _refusal(it: SniffedFile) -> NotMedia | Unreadable:
    kind = it.named_kind
    if not it.head:
        reason = "the file is empty"
        return Unreadable(reason, kind) if kind else NotMedia(reason, "empty")
    if not it.may_be_video:
        return NotMedia(f"not a video, image or text ({it.mime})")
    if kind:
        return Unreadable(
            f"named .{it.suffix}, but its content is no {kind} that can be read", kind
        )
    return NotMedia("not a video, image or text")


def significant_suffix(head: bytes, suffix: str) -> str:
    """As much of the name as `open_file` heeds: with the same bytes, it gives the same."""
    if suffix in ("mjpeg", "mjpg", "tga") or (not head and suffix in _TEXT_SUFFIXES):
        return suffix
    if suffix not in _KIND_BY_SUFFIX:
        return ""
    is_evident = (filetype.guess_mime(head) or "").startswith(("image/", "video/"))
    return "" if is_evident and not looks_like_text(head) else suffix


def file_type_of(head: bytes, suffix: str) -> str:
    """A short name for its format, such as mp3: by content, or else by name."""
    is_plain = suffix.isalnum() and suffix.isascii() and not suffix.isdigit() and len(suffix) < 8
    return str(filetype.guess_extension(head) or (suffix if is_plain else "unknown"))
