"""A scan's demuxer, with its checks for damage, for a source that is read only once."""

import io
import os
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, cast

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from figleaf.media.contents import ReadErrors
from figleaf.media.video.container import VideoPacket
from figleaf.media.video.demux import Demuxer, TimedPacket
from figleaf.media.video.timestamps import Clock

_HEAD_BYTES, _WINDOW_BYTES = 4096, 8 << 20


class Recorder(io.RawIOBase):
    """What FFmpeg reads."""

    def __init__(self, source: io.RawIOBase) -> None:
        self._source, self._position = source, 0
        self.name = getattr(source, "name", "")
        self.recording = Recording()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._source.seekable()

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = self._source.seek(offset, whence)
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = self._source.read(size) or b""
        self.recording.add(self._position, data)
        self._position += len(data)
        return data


class Recording(io.RawIOBase):
    """A file as long as what has been read. A read stops short at bytes that are not kept."""

    def __init__(self) -> None:
        self._head, self._position, self._size = b"", 0, 0
        self._chunks: deque[tuple[int, bytes]] = deque()
        self._kept = 0

    def add(self, start: int, data: bytes) -> None:
        if not data:
            return
        if start == len(self._head) < _HEAD_BYTES:
            self._head += data[:_HEAD_BYTES]
        self._chunks.append((start, data))
        self._kept += len(data)
        self._size = max(self._size, start + len(data))
        while self._kept > _WINDOW_BYTES:
            self._kept -= len(self._chunks.popleft()[1])

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        parts, stop = [], self._size if size < 0 else self._position + size
        for start, data in ((0, self._head), *self._chunks):
            if start <= self._position < min(stop, start + len(data)):
                parts.append(data[self._position - start : stop - start])
                self._position += len(parts[-1])
        return b"".join(parts)


class _ContainerView:
    """A container whose packets come from elsewhere."""

    def __init__(self, container: InputContainer, demux: Callable[[], Iterator[VideoPacket]]):
        self._container, self.demux = container, demux

    def __getattr__(self, name: str) -> Any:
        return getattr(self._container, name)


class TrackDemuxer(Demuxer):
    """The tracks of a source share one reader, which gives every packet to each of them."""

    def __init__(
        self,
        container: InputContainer,
        stream: VideoStream,
        file: BinaryIO,
        read_more: Callable[[], bool],
    ) -> None:
        """`read_more` adds the next packet, or says that there is none."""
        self.errors, self._source, self._read_more = ReadErrors(), file, read_more
        self.waiting: deque[VideoPacket] = deque()
        view = cast(InputContainer, _ContainerView(container, self._own_packets))
        super().__init__(view, stream, file, self.errors)
        self._measure()
        if self.format in ("hls", "rtsp"):
            self.clock = Clock(self.time_base, self.step, self._start, may_jump=True)
        self.has_every_time = self.format == "avi" or (self.format == "mov" and stream.frames > 0)
        """Whether a long step between two frames is known to be no loss."""
        self.timed_packets = self._noting_leaps()

    def add(self, packet: "av.Packet[Any]") -> None:
        if packet.stream_index == self._stream.index:
            self.waiting.append(packet)
        else:  # at once, or a track that has stopped would collect all the others' packets
            self._note_reach(packet)
            self._skip_check.bytes_lost_before(packet, False)

    def finish(self, has_errors: bool) -> float:
        """Records a missing end. Gives the time up to which the last frame stays on screen."""
        if self.format != "hls":
            return self.check_ending()
        declared = self.declared_duration() or 0.0
        reached = max(self.end, self._end_of_any_track + self.clock.offsets[-1])
        # Playlists round their times, which excuses a short end only if every request succeeded.
        if reached < declared - (2 * self.step if has_errors else max(1.0, 0.05 * declared)):
            self.errors.add("it ends before its playlist does", (self.end, declared))
        return max(self.end, min(reached, declared))

    def _measure(self) -> None:
        position = self._source.tell()
        self._file.size = max(1, self._source.seek(0, os.SEEK_END))
        self._source.seek(position)

    def _own_packets(self) -> Iterator[VideoPacket]:
        while self.waiting or self._read_more():
            if self.waiting:
                yield self.waiting.popleft()
        self._measure()

    def _noting_leaps(self) -> Iterator[TimedPacket]:
        offset = self.clock.offsets[-1]
        for timed in self.packets(lambda: None):
            leap, offset = offset - self.clock.offsets[-1], self.clock.offsets[-1]
            # A playlist's segments are numbered, so a leap between two of them loses nothing.
            if leap > 0 and self.format != "hls":
                self.errors.add(f"the stream's clock jumped {leap:.0f} s ahead")
            yield timed
