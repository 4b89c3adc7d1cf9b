"""Fetches what a playlist names for FFmpeg's HLS demuxer, and notes what could not be had."""

import base64
import io
import re
from collections.abc import Callable
from urllib.parse import urljoin

import av
from av.video.stream import VideoStream

from figleaf.media.stream.certificates import CertificateRefused
from figleaf.media.stream.http import HttpFile, RequestFailed, Session

SIGNATURE = b"#EXTM3U"
OPTIONS = {
    # Either would take a file of ours for a connection of FFmpeg's own.
    "http_persistent": "0",
    "http_multiple": "0",
    "extension_picky": "0",  # it guards against local files, which are never opened
}
_ENCRYPTED = re.compile(r"crypto[+:]")
_REFERENCE = re.compile(r'(?<=URI=")[^"]+|^[^#\s].*?(?=\s*$)', re.MULTILINE)
_MOST_BYTES = 256 << 20  # of a playlist or an encrypted segment, which are held whole


class Fetcher:
    """It raises nothing, since PyAV would then drop a packet and stop."""

    def __init__(self, session: Session, on_error: Callable[[str], None]) -> None:
        self._session, self._on_error = session, on_error
        self.error: RequestFailed | CertificateRefused | None = None

    def open(self, url: str, flags: int, options: dict[str, str]) -> io.IOBase:
        start, stop = int(options.get("offset", 0)), int(options.get("end_offset", 0)) or None
        try:
            file = HttpFile(self._session, _ENCRYPTED.sub("", url, 1), start, stop)
            if _ENCRYPTED.match(url):
                return io.BytesIO(_decrypted(_whole(file), options["key"], options["iv"]))
            if file.starts_with(SIGNATURE):
                # FFmpeg is not told of a redirect, so give it absolute addresses.
                text = _whole(file).decode("latin-1")
                text = _REFERENCE.sub(lambda found: urljoin(file.name, found[0]), text)
                return io.BytesIO(text.encode("latin-1"))
            return _Segment(file, self._lose)
        except (RequestFailed, CertificateRefused) as error:
            self.error = error
            self._lose(str(error))
        except (av.FFmpegError, ValueError):
            self._lose("it is damaged")
        return io.BytesIO()

    def _lose(self, why: str) -> None:
        self._on_error(f"a part of the playlist could not be read: {why}")


class _Segment(io.RawIOBase):
    def __init__(self, file: HttpFile, on_error: Callable[[str], None]) -> None:
        self._file, self._on_error, self._is_empty = file, on_error, True

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if data := self._file.read(size):
            self._is_empty = False
        elif self._file.failure or self._is_empty:
            self._on_error(self._file.failure or "it is empty")
        return data

    def close(self) -> None:
        self._file.close()
        super().close()


def _whole(file: HttpFile) -> bytes:
    data = bytearray()
    with file:
        while chunk := file.read(1 << 20):
            data += chunk
            if len(data) > _MOST_BYTES:
                raise RequestFailed(f"it passes the limit of {_MOST_BYTES:,} bytes")
    if file.failure or not data:
        raise RequestFailed(file.failure or "it is empty")
    return bytes(data)


def _decrypted(data: bytes, key: str, iv: str) -> bytes:
    """By FFmpeg's AES-128, as the standard library has none."""
    url = f"crypto:data:application/octet-stream;base64,{base64.b64encode(data).decode()}"
    options = {"key": key, "iv": iv, "protocol_whitelist": "crypto,data"}
    with av.open(url, "r", format="data", container_options=options) as container:
        return b"".join(map(bytes, container.demux()))


def best_variant(streams: list[VideoStream]) -> list[VideoStream]:
    """Variants are one content at several sizes. Named renditions, such as angles, are not."""
    best = max(streams, key=lambda it: it.codec_context.width if it.codec_context else -1)

    def is_rendition(stream: VideoStream) -> bool:
        rate = best.metadata.get("variant_bitrate")
        return "comment" in stream.metadata and stream.metadata.get("variant_bitrate", rate) == rate

    # FFmpeg gives each stream the number of its playlist as its id.
    return [it for it in streams if it.id == best.id or is_rendition(it)]
