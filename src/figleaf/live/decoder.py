"""The process that reads and decodes one source. Frames stay here, and the watch asks for the few
small views that its models score."""

import itertools
import time
from collections.abc import Iterable
from multiprocessing.connection import Connection

import cv2

from figleaf.live.protocol import Closing, Connect, NewFrame, Render, Status
from figleaf.live.receiver import Receiver
from figleaf.live.stream import CAUGHT_UP_LAG, DROPPING_LAG, Pace
from figleaf.media.picture import Picture
from figleaf.media.sampling import Grid
from figleaf.media.stream.addresses import Origin
from figleaf.media.stream.connection import Opened, Packet, ReadError, TrackEnd, Unwatched
from figleaf.media.stream.decode import Gap, TrackDecoder, TrackFrame
from figleaf.options import FULL_RATE

_STATUS_SECONDS = 0.5
_STUCK_SECONDS = 30.0  # well past any timeout of the network
_LONGEST_BURST = 15.0
_STILL_SECONDS = 2.0  # a frame with no next one for so long is on screen, sampled or not
_STILL_LENGTH = 0.25  # enough for one sample
_OVERLOADED = "the machine could not keep up"
_GRID = Grid(FULL_RATE)


def serve(pipe: Connection) -> None:
    cv2.setNumThreads(1)
    pictures = _Pictures(pipe)
    while True:
        _Decoding(pipe, pipe.recv(), pictures).run()


class _Pictures:
    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._numbers = pipe, itertools.count()
        self._in_use: dict[int, Picture] = {}

    def send(self, frame: TrackFrame) -> None:
        number, picture = next(self._numbers), frame.picture()
        self._in_use[number] = picture
        size = picture.width, picture.height
        self._pipe.send(NewFrame(frame.track, frame.start, frame.end, number, size))
        while isinstance(request := self._pipe.recv(), Render):
            self._pipe.send(self._in_use[request.picture].render(request.area, request.scale))
        self._in_use = {it: self._in_use[it] for it in request.pictures_in_use}


class _Decoding:
    """Of one connection."""

    def __init__(self, pipe: Connection, connect: Connect, pictures: _Pictures) -> None:
        self._pipe, self._connect, self._pictures = pipe, connect, pictures
        self._pace, self._is_paced = Pace(), True
        self._decoders: set[TrackDecoder] = set()
        self._latest: dict[int, TrackFrame] = {}  # with the time up to which its track was sent
        self._is_dropping = self._has_unwatched = False
        self._dropped_from = self._packet_time = self._burst_from = self._longest_burst = 0.0
        self._status: Status | None = None
        self._status_at, self._sent_at = 0.0, time.monotonic()

    def run(self) -> None:
        receiver = Receiver(self._connect)
        while True:
            if receiver.is_empty:
                self._on_idle()
            match item := receiver.take(_STATUS_SECONDS):
                case Packet(decoder, timed):
                    self._decoders.add(decoder)
                    self._note_arrival(timed.time)
                    self._send_frames(self._decode(item))
                case TrackFrame():
                    self._take_camera_frame(item)
                case ReadError(decoder, reason):
                    decoder.lose(reason)
                case TrackEnd(decoder, end):
                    self._send_frames(decoder.finish(end))
                case None:
                    self._repeat_stills()
                    may_wait = self._connect.address.origin is Origin.STANDARD_INPUT
                    if time.monotonic() - receiver.read_at > _STUCK_SECONDS and not may_wait:
                        continue  # saying nothing, so that the watch takes it for a hang
                case _:
                    # What can be read at any speed waits for the models, and loses nothing.
                    self._is_paced &= not (isinstance(item, Opened) and item.can_be_reread)
                    self._has_unwatched |= isinstance(item, Unwatched)
                    self._pipe.send(item)
                    if isinstance(item, Closing):
                        return
            self._send_status()

    def _on_idle(self) -> None:
        self._pace.reset()
        burst = min(self._packet_time - self._burst_from, _LONGEST_BURST)
        self._longest_burst = max(self._longest_burst, burst)
        self._burst_from = self._packet_time

    def _note_arrival(self, at: float) -> None:
        self._packet_time = max(self._packet_time, at)
        if self._is_paced:
            self._pace.update(self._packet_time)
            self._is_dropping = self._pace.lag >= (
                CAUGHT_UP_LAG if self._is_dropping else DROPPING_LAG
            )
        self._send_status()

    def _decode(self, packet: Packet) -> Iterable[TrackFrame | Gap]:
        decoder, timed = packet
        resume_after = self._connect.resume_after
        if resume_after is not None and timed.time <= resume_after:
            return decoder.drop(timed, None)
        if self._is_dropping:
            return decoder.drop(timed, _OVERLOADED)
        return decoder.decode(timed, self._pace.stride > 1 and not self._connect.needs_every_sample)

    def _take_camera_frame(self, frame: TrackFrame) -> None:
        was_dropping = self._is_dropping
        self._note_arrival(frame.start)
        if not self._is_dropping:
            if was_dropping:
                self._send_frames([Gap(frame.track, self._dropped_from, frame.start, _OVERLOADED)])
            self._send_frames([frame])
            self._dropped_from = frame.end

    def _send_frames(self, items: Iterable[TrackFrame | Gap]) -> None:
        for item in items:
            if isinstance(item, Gap):
                self._latest.pop(item.track or 0, None)
                self._pipe.send(item)
                continue
            # The next frame is not waited for: this one stands for any sample time since the last.
            latest = self._latest.get(item.track)
            is_joined = latest is not None and item.start - latest.end < _STILL_LENGTH
            start = latest.end if latest and is_joined else item.start
            self._latest[item.track] = frame = item._replace(start=start, end=max(start, item.end))
            self._sent_at = time.monotonic()
            if _GRID.sample_numbers(frame.start, frame.end):
                self._pictures.send(frame)

    def _repeat_stills(self) -> None:
        """A slide that nothing follows may have come between two samples."""
        timeout = max(_STILL_SECONDS, 1.5 * self._longest_burst)
        if self._is_paced and time.monotonic() - self._sent_at > timeout:
            stills = [
                it._replace(start=it.end, end=it.end + _STILL_LENGTH)
                for it in self._latest.values()
            ]
            self._send_frames(stills)
            self._sent_at = float("inf")

    def _send_status(self) -> None:
        now, last = time.monotonic(), self._status
        is_due = last is None or now - self._status_at >= _STATUS_SECONDS
        if is_due or (last and last.stride != self._pace.stride):
            is_whole = all(it.is_whole for it in self._decoders) and not self._has_unwatched
            self._status = Status(
                self._pace.lag,
                self._pace.stride,
                is_whole and not self._is_dropping,
                self._is_dropping,
                self._longest_burst,
                self._packet_time,
            )
            self._status_at = now
            self._pipe.send(self._status)
