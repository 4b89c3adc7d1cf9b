"""Closed captions, which broadcasts and DVDs keep inside the video's frames.

Only the words of CEA-608 and their times are read. FFmpeg's decoder draws a screen instead,
which repeats every line that rolls up.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from figleaf.media.text.passages import TextSpan, cut

_IN_SEI = re.compile(rb"\xb5\0\x31(GA94\x03)")
_IN_USER_DATA = re.compile(rb"\0\0\x01\xb2(GA94\x03|CC\x01\xf8|\x03[\x01\x81]|\x05\x02)")
_MARKS = {"mpeg2video": _IN_USER_DATA, **dict.fromkeys(("h264", "hevc", "vvc", "av1"), _IN_SEI)}
_BEFORE_SLICES = 4096  # bytes
_LONGEST_DATA = 400
_MOST_PAIRS = 2_000_000  # of bytes: 18 hours of one field without a pause

_BASIC = dict(zip(b"*\\^_`{|}~\x7f", "áéíóúç÷Ññ ", strict=True))
_SPECIAL = "®°½¿™¢£♪à èâêîôû"
_LOAD, _BACKSPACE, _ERASE, _NEW_LINE, _ERASE_LOADED, _SHOW = 0x20, 0x21, 0x2C, 0x2D, 0x2E, 0x2F
_WRITE_DIRECTLY = range(0x25, 0x2C)
_READING_SECONDS = 3.0  # for which a line that rolls up stays in view
_LONGEST_CUE = 100


def has_caption_data(codec: str, packet: memoryview) -> bool:
    return codec in _MARKS and bool(_MARKS[codec].search(packet, 0, _BEFORE_SLICES))


@dataclass
class Captions:
    """Gathers one video track's."""

    codec: str
    unread: set[str] = field(default_factory=set)
    """The kinds that it has too, and that cannot be read."""
    _pairs: list[tuple[float, int, int, int]] = field(default_factory=list)

    @property
    def is_too_long(self) -> bool:
        return len(self._pairs) >= _MOST_PAIRS

    def add(self, time: float, packet: memoryview) -> None:
        for found in _MARKS[self.codec].finditer(packet) if self.codec in _MARKS else ():
            data = packet[found.end() : found.end() + _LONGEST_DATA].tobytes()
            if found[1].startswith(b"GA94"):
                self._add_pairs(time, _atsc_pairs(data))
            elif found[1].startswith(b"CC"):
                self._add_pairs(time, _dvd_pairs(data))
            else:  # of cable and satellite networks
                self.unread.add("closed captions")

    def _add_pairs(self, time: float, pairs: Iterable[tuple[int, int, int]]) -> None:
        for kind, high, low in pairs:
            if kind == 2 and (high or low):
                self.unread.add("CEA-708 captions")
            elif kind < 2 and (high | low) & 0x7F and not self.is_too_long:
                self._pairs.append((time, kind, high & 0x7F, low & 0x7F))

    def channels(self) -> Iterator[list[TextSpan]]:
        """Those of the four that have words."""
        channels = [_Channel() for _ in range(4)]
        current: list[_Channel | None] = [channels[0], channels[2]]
        latest = [(0, 0), (0, 0)]
        for time, kind, high, low in sorted(self._pairs, key=lambda it: it[0]):
            is_command = 0x10 <= high < 0x20
            if is_command and latest[kind] == (high, low):  # each is sent twice
                latest[kind] = 0, 0
                continue
            latest[kind] = high, low
            if is_command:
                current[kind] = channel = channels[2 * kind + bool(high & 8)]
                channel.obey(time, high & ~8, low)
            elif 0 < high < 0x10:  # data about the programme follows
                current[kind] = None
            elif writing := current[kind]:
                writing.write(time, "".join(_BASIC.get(it, chr(it)) for it in (high, low) if it))
        return filter(None, (channel.finish() for channel in channels))


def _atsc_pairs(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each after its kind: 0 or 1 for a field of CEA-608, and 2 or 3 for CEA-708."""
    data = data.replace(b"\0\0\x03", b"\0\0")
    triples = data[2 : 2 + 3 * (data[0] & 0x1F)] if data else b""
    for flags, high, low in zip(triples[::3], triples[1::3], triples[2::3], strict=False):
        if flags & 4:
            yield flags & 3, high, low


def _dvd_pairs(data: bytes) -> Iterator[tuple[int, int, int]]:
    """For a whole group of frames. The fields take turns, and a flag says which begins."""
    triples = zip(data[1::3], data[2::3], data[3::3], strict=False)
    for number, (mark, high, low) in enumerate(triples):
        if mark < 0xFE:
            return
        yield (number + (data[0] < 0x80)) % 2, high, low


class _Channel:
    def __init__(self) -> None:
        self._spans: list[TextSpan] = []
        self._offset = 0
        self._is_loading = False  # out of sight, until it is told to show
        self._written: list[str] = []
        self._shown = ""
        self._shown_at = self._first_time = self._last_time = 0.0

    def write(self, time: float, text: str) -> None:
        if not self._written:
            self._first_time = time
        self._written += text if self._written else text.lstrip()
        self._last_time = time

    def obey(self, time: float, high: int, low: int) -> None:
        if high == 0x11 and 0x30 <= low < 0x40:
            self.write(time, _SPECIAL[low - 0x30])
        elif high in (0x14, 0x15) and low < 0x30:
            self._control(time, low)
        elif high not in (0x12, 0x13) or low >= 0x40:  # those redraw a letter with its accent
            self._break(time)

    def finish(self) -> list[TextSpan]:
        self._hide(self._shown_at + _READING_SECONDS)
        self._end_written()
        return self._spans

    def _control(self, time: float, code: int) -> None:
        if code == _LOAD or code in _WRITE_DIRECTLY:
            if self._is_loading != (code == _LOAD):
                self._end_written()
            self._is_loading = code == _LOAD
        elif code == _BACKSPACE:
            del self._written[-1:]
        elif code == _SHOW:
            self._hide(time)
            self._shown, self._shown_at, self._written = "".join(self._written), time, []
        elif code == _ERASE:
            self._hide(time)
            if not self._is_loading:
                self._end_written()
        elif code == _ERASE_LOADED and self._is_loading:
            self._written = []
        elif code == _NEW_LINE:
            self._break(time)

    def _break(self, time: float) -> None:
        """Lines that roll up are joined into sentences."""
        if not self._written or self._written[-1] == " ":
            return
        is_complete = self._written[-1] in ".?!" or len(self._written) > _LONGEST_CUE
        if not self._is_loading and is_complete:
            self._end_written()
        else:
            self.write(time, " ")

    def _hide(self, time: float) -> None:
        self._add(self._shown, self._shown_at, time)
        self._shown = ""

    def _end_written(self) -> None:
        self._add("".join(self._written), self._first_time, self._last_time + _READING_SECONDS)
        self._written = []

    def _add(self, text: str, start: float, end: float) -> None:
        if text := " ".join(text.split()):
            offset, times = self._offset, (round(max(0.0, start), 3), round(end, 3))
            self._spans += (
                it._replace(start=offset + it.start, end=offset + it.end, times=times)
                for it in cut(text)
            )
            self._offset += len(text) + 1
