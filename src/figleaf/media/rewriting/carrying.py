"""Carries sound, subtitles, fonts, chapters and tags into the copy. Nothing is decoded."""

import re
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Stream

from figleaf.media.rewriting.edits import Cuts, Edits, Unwritable

_PICTURE_TAG = re.compile(r"picture|cover|thumb|artwork|xmp", re.IGNORECASE)
_STALE_TAG = re.compile(r"(duration|bps|number_of_|_statistics|encoder)", re.IGNORECASE)
_ENCODED_DATA = re.compile(r"[\w+/=\r\n]{400}")
_FONT_STARTS = (b"\0\1\0\0", b"OTTO", b"true", b"ttcf", b"wOFF", b"wOF2")
_LEAST_SECONDS = 0.02
_LONGEST_LEAD_IN = 0.2  # sound before time zero, which primes its decoder and is never heard


def safe_tags(tags: dict[str, str]) -> dict[str, str]:
    return {
        key: text
        for key, text in tags.items()
        if not (_PICTURE_TAG.search(key) or _STALE_TAG.match(key) or _ENCODED_DATA.search(text))
    }


def describe_as(copy: Stream, original: Stream) -> None:
    copy.metadata.update(safe_tags(original.metadata))
    copy.disposition = original.disposition


class Carrier:
    def __init__(self, source: InputContainer, out: OutputContainer, edits: Edits, cuts: Cuts):
        self._source, self._out, self._edits, self._cuts = source, out, edits, cuts
        self._copies: dict[int, Stream] = {}
        self._subtitle_numbers = {each.index: n for n, each in enumerate(source.streams.subtitles)}
        self._shift: dict[int, float] = {}
        self._dropping_since: dict[int, float] = {}
        self._latest: dict[int, int] = {}

    @property
    def indexes(self) -> frozenset[int]:
        return frozenset(self._copies)

    def add(self, stream: Stream) -> bool:
        """Whether the stream is of a kind that is kept."""
        if stream.type == "attachment":  # any other than a font may be a picture
            is_font = getattr(stream, "data", b"").startswith(_FONT_STARTS)
            if not is_font or self._out.format.name != "matroska":
                return False
        elif stream.type not in ("audio", "subtitle"):
            return False
        try:
            copy = self._out.add_stream_from_template(stream)
        except ValueError:
            codec = stream.codec_context.name if stream.codec_context else "unknown"
            raise Unwritable(
                f"this format cannot hold its {stream.type} track ({codec}); "
                "give the output the extension of the input, or .mkv"
            ) from None
        describe_as(copy, stream)
        self._copies[stream.index] = copy
        return True

    def carry_chapters(self, duration: float) -> None:
        origin, chapters = (self._source.start_time or 0) / av.time_base, []
        for chapter in self._source.chapters():
            tick = float(chapter["time_base"] or 1)
            start, end = (
                max(0.0, self._cuts.moved(min(time * tick - origin, duration)))
                for time in (chapter["start"], chapter["end"])
            )
            if end - start >= _LEAST_SECONDS or chapter["end"] <= chapter["start"]:
                chapter["start"], chapter["end"] = round(start / tick), round(end / tick)
                chapter["metadata"] = safe_tags(chapter["metadata"])
                chapters.append(chapter)
        self._out.set_chapters(chapters)

    def carry(self, time: float, packet: "av.Packet[Any]") -> None:
        index, tick = packet.stream_index, float(packet.time_base)
        length = (packet.duration or 0) * tick
        if index not in self._subtitle_numbers:
            shift = self._sound_shift(index, time, length)
        elif (shift := self._cue_shift(index, time, length)) is not None and length:
            packet.duration = round(self._cuts.left_of(time, time + length) / tick)
        if shift is None or time + length < -_LONGEST_LEAD_IN:
            return
        stamp = (packet.pts or 0) - round(shift / tick)
        if index in self._latest and stamp <= self._latest[index]:
            if packet.is_discard or (length and (self._latest[index] - stamp) * tick >= length):
                return  # an edit list or a join plays it twice
            stamp = self._latest[index] + 1
        packet.pts = packet.dts = self._latest[index] = stamp
        packet.stream = self._copies[index]
        self._out.mux(packet)

    def _sound_shift(self, index: int, time: float, length: float) -> float | None:
        """Whole packets are dropped, as many as keep the track within half a packet of the
        pictures. The error of one cut is made up at the next, so it never grows."""
        shift = self._shift.get(index, 0.0) + time - self._dropping_since.pop(index, time)
        if self._cuts.removed(time) - shift > max(2 * length, 0.1):  # it was silent during a cut
            shift = self._cuts.removed(time)
        self._shift[index] = shift
        is_due = self._cuts.removed(time + length) - shift > length / 2
        if is_due or (not length and self._cuts.holds(time)):
            self._dropping_since[index] = time
            return None
        return shift

    def _cue_shift(self, index: int, time: float, length: float) -> float | None:
        is_cut = (
            length and self._cuts.left_of(time, time + length) < min(length, _LEAST_SECONDS) / 2
        )
        if is_cut or self._edits.drops_cue(self._subtitle_numbers[index], time):
            return None
        return self._cuts.removed(time)
