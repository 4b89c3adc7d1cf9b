"""Opens a source with FFmpeg, so that it reaches only what it may, and notes what it loses."""

import io
import logging
import re
from collections import deque
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, cast

import av
from av.container import InputContainer

from figleaf.media import limits
from figleaf.media.errors import NotMedia
from figleaf.media.stream import hls
from figleaf.media.stream.addresses import Origin, StreamAddress
from figleaf.media.stream.certificates import (
    UNTRUSTED,
    WRONG_HOST,
    CertificateRefused,
    ca_bundle,
)
from figleaf.media.stream.demux import Recorder, Recording
from figleaf.media.stream.http import TIMEOUT_SECONDS, HttpFile, RequestFailed, Session
from figleaf.media.video.container import FORMATS, open_container

_PROTOCOLS = "tcp,tls,rtsp,rtsps,rtp,srtp,udp,rtmp,rtmps,httpproxy"
_QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "0"}
_VIDEO_STREAM = re.compile(r"^ {2,4}Stream #0:(\d+)\S*: Video:", re.MULTILINE)
# What FFmpeg tells in no other way.
_LOGGED_ERRORS = {
    r"File ended prematurely|partial file": "the file is cut short",
    r"EBML number|exceeds containing master|Packet mismatch": "the container is damaged",
    r"RTP: missed|bad cseq": "packets were lost on the network",
    r"expired from playlists|failed too many times": "segments of the playlist were missed",
}
_LOGGED_REFUSALS = {
    r"certificate failed verification|Unable to verify peer": UNTRUSTED,
    r"does not match hostname": WRONG_HOST,
}


class Input(logging.Handler):
    """It takes FFmpeg's log over, so a process has one at a time."""

    container: InputContainer
    file: BinaryIO
    """Its bytes, as far as they can be read again."""

    def __init__(self, address: StreamAddress, certificates: str, stack: ExitStack) -> None:
        super().__init__()
        self.errors: deque[str] = deque()
        self.is_finite = address.origin is not Origin.NETWORK
        self.can_be_reread = False
        self.file = cast(BinaryIO, Recording())
        self._refusal: str | None = None
        self._http: HttpFile | None = None
        self._take_log(stack)
        if address.origin is not Origin.NETWORK:
            self.container = self._open_local(address, stack)
        elif address.target.startswith("http"):
            self.container = self._open_http(address.target, Session(certificates), stack)
        else:
            self.container = self._open_streamed(address.target, certificates)
        stack.enter_context(self.container)

    @property
    def failure(self) -> str:
        """Why the bytes ended early, if they did."""
        return self._http.failure if self._http else ""

    def has_new_video(self) -> bool:
        """PyAV lists only the streams that it found on opening, and drops the others' packets."""
        av.logging.set_level(av.logging.INFO)
        try:
            listing = self.container.dumps_format()  # type: ignore[attr-defined]
        finally:
            av.logging.set_level(av.logging.WARNING)
        return any(int(it) >= len(self.container.streams) for it in _VIDEO_STREAM.findall(listing))

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        self.errors += (why for text, why in _LOGGED_ERRORS.items() if re.search(text, message))
        for text, why in _LOGGED_REFUSALS.items():
            if re.search(text, message):
                self._refusal = why

    def _take_log(self, stack: ExitStack) -> None:
        logger = logging.getLogger("libav")
        logger.propagate = False  # its messages hold addresses
        logger.handlers = [logging.NullHandler(), self]
        stack.callback(logger.removeHandler, self)
        av.logging.set_level(av.logging.WARNING)
        av.logging.set_skip_repeated(False)

    def _open_local(self, address: StreamAddress, stack: ExitStack) -> InputContainer:
        if address.origin is Origin.STANDARD_INPUT:
            file = io.FileIO(0, closefd=False)
            if not file.seekable():
                return self._open_bytes(file)
        elif Path(address.target).is_file():
            file = stack.enter_context(io.FileIO(address.target))
        else:
            raise NotMedia("there is no such file")
        self.file, self.can_be_reread = file, True
        return open_container(file, None)

    def _open_bytes(self, source: io.RawIOBase) -> InputContainer:
        recorder = Recorder(source)
        self.file = cast(BinaryIO, recorder.recording)
        return _open(recorder, {"protocol_whitelist": "none", "format_whitelist": FORMATS})

    def _open_http(self, url: str, session: Session, stack: ExitStack) -> InputContainer:
        self._http = file = stack.enter_context(HttpFile(session, url))
        fetcher = hls.Fetcher(session, self.errors.append)
        try:
            if file.starts_with(hls.SIGNATURE):
                formats = f"{FORMATS},hls,aac,mp3,ac3,eac3,webvtt"
                options = {**hls.OPTIONS, "protocol_whitelist": "none", "format_whitelist": formats}
                container = _open(
                    file, options, format="hls", io_open=fetcher.open, timeout=TIMEOUT_SECONDS
                )
                self.is_finite = bool(container.duration)
            else:
                container = self._open_bytes(file)
                self.is_finite = bool(container.duration or file.size)
        except av.FFmpegError:
            if fetcher.error or file.failure:
                raise fetcher.error or RequestFailed(file.failure) from None
            raise
        if fetcher.error and not container.streams.video:
            container.close()
            raise fetcher.error
        self.can_be_reread = self.is_finite
        return container

    def _open_streamed(self, url: str, certificates: str) -> InputContainer:
        options = {
            "protocol_whitelist": _PROTOCOLS,
            "format_whitelist": "rtsp,rtp,flv,live_flv,mpegts,asf,rm",
            "rtsp_transport": "tcp",
            "tls_verify": "1",  # for plain RTSP too, which may redirect to RTSPS
        }
        try:
            with ExitStack() as stack:
                if certificates or url.startswith(("rtsps", "rtmps")):
                    options["ca_file"] = stack.enter_context(ca_bundle(certificates))
                return _open(url, options, timeout=TIMEOUT_SECONDS)
        except av.FFmpegError:
            if self._refusal:
                raise CertificateRefused(self._refusal) from None
            raise


def _open(source: object, options: dict[str, str], **more: Any) -> InputContainer:
    container: InputContainer = av.open(
        source,
        "r",
        container_options=_QUICK_START | options,
        options={"max_pixels": str(limits.MAX_FRAME_PIXELS)},
        metadata_errors="replace",
        **more,
    )
    return container
