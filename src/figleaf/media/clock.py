"""Puts a track's packets on a clock that starts at zero and only runs forward."""

from figleaf.media.containers import VideoPacket

_JUMP_SECONDS = 10.0  # in a broadcast format, a longer leap is a new clock, as FFmpeg takes it
_BACKWARD_SECONDS = 0.5
_RATE_SWING = 10  # how far below its mean the bit rate of a lost stretch may lie


class Clock:
    def __init__(self, tick: float, step: float, start: float, may_jump: bool) -> None:
        """`tick` is the seconds in a timestamp's unit, and `step` those in a usual frame."""
        self._tick, self._step, self._may_jump = tick, step, may_jump
        self._offset = -round(start / tick)
        self._latest: int | None = None  # the decoding time of the packet before
        self.was_reset = False
        self.end = 0.0
        """The time up to which the packets so far reach."""

    def forget_position(self) -> None:
        """After a seek, a leap says nothing."""
        self._latest = None

    def stamp(self, packet: VideoPacket, lost_seconds: float) -> tuple[float, float | None]:
        """Rewrites its timestamps. Gives its time, and since when frames are lost, if any are.

        `lost_seconds` estimates what any bytes that were skipped just before it would have held.
        """
        decoded_at = packet.dts if packet.dts is not None else packet.pts
        if decoded_at is None:
            decoded_at = round(self.end / self._tick) - self._offset
        shown_at = packet.pts if packet.pts is not None else decoded_at
        leap = 0.0
        if self._latest is not None:
            leap = (decoded_at + self._offset - self._latest) * self._tick
        is_new_clock = leap < -max(_BACKWARD_SECONDS, 4 * self._step) or (
            self._may_jump and leap > _JUMP_SECONDS + _RATE_SWING * lost_seconds
        )
        if is_new_clock:
            self.was_reset = True
            self._offset, leap = round(self.end / self._tick) - shown_at, 0.0
        packet.pts = shown_at + self._offset
        packet.dts = self._latest = decoded_at + self._offset
        time = packet.pts * self._tick
        # Either timestamp may show the leap: in Matroska, decoding times are FFmpeg's guess.
        has_leapt = leap > 1.5 * self._step or time > self.end + 0.5 * self._step
        lost_since = min(self.end, time - self._step) if lost_seconds and has_leapt else None
        if not packet.is_discard:
            length = packet.duration * self._tick if packet.duration else self._step
            self.end = max(self.end, time + length)
        return time, lost_since
