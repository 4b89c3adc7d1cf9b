"""Copies subtitles, fonts, chapters and tags. Nothing is decoded."""

import re
from collections.abc import Callable
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Stream

from figleaf.media.embedded import holds_files, is_plain_font
from figleaf.media.write.edits import Cuts
from figleaf.media.write.track_headers import add_copy_of
from figleaf.media.write.verify import SubtitleLog

_PICTURE_TAG = re.compile(r"picture|cover|thumb|artwork|xmp", re.IGNORECASE)
_STALE_TAG = re.compile(r"(duration|bps|number_of_|_statistics|encoder)", re.IGNORECASE)
_ENCODED_DATA = re.compile(r"[\w+/=\r\n]{400}")
_LEAST_SECONDS = 0.02


def safe_tags(tags: dict[str, str]) -> dict[str, str]:
    return {
        key: text
        for key, text in tags.items()
        if not (_PICTURE_TAG.search(key) or _STALE_TAG.match(key) or _is_data(f"{key}: {text}"))
    }


def _is_data(text: str) -> bool:
    return bool(_ENCODED_DATA.search(text)) or holds_files(text.encode(errors="replace"))


def describe_as(copy: Stream, original: Stream) -> None:
    copy.metadata.update(safe_tags(original.metadata))
    copy.disposition = original.disposition


def is_font(stream: Stream) -> bool:
    """Any other attachment may be a picture."""
    return stream.type == "attachment" and is_plain_font(getattr(stream, "data", b""))


def copy_chapters(
    source: InputContainer, out: OutputContainer, cuts: Cuts, duration: float
) -> None:
    origin, chapters = (source.start_time or 0) / av.time_base, []
    for chapter in source.chapters():
        time_base = float(chapter["time_base"] or 1)
        start, end = (
            max(0.0, cuts.moved(min(time * time_base - origin, duration)))
            for time in (chapter["start"], chapter["end"])
        )
        if end - start >= _LEAST_SECONDS or chapter["end"] <= chapter["start"]:
            chapter["start"], chapter["end"] = round(start / time_base), round(end / time_base)
            chapter["metadata"] = safe_tags(chapter["metadata"])
            chapters.append(chapter)
    out.set_chapters(chapters)


class SubtitleWriter:
    def __init__(
        self, out: OutputContainer, source: Stream, keeps: Callable[[bytes], bool], cuts: Cuts
    ) -> None:
        self._out, self._keeps, self._cuts = out, keeps, cuts
        self.stream = add_copy_of(source, out)
        self.log = SubtitleLog(source.codec_context.codec.canonical_name)
        self._latest = 0

    def add(self, time: float, packet: "av.Packet[Any]") -> None:
        time_base = float(packet.time_base)
        length = (packet.duration or 0) * time_base
        left = self._cuts.left_of(max(0.0, time), time + length)
        is_cut = length and left < min(length, _LEAST_SECONDS) / 2
        if is_cut or not self._keeps(bytes(packet)):
            return
        self._latest = max(self._latest, round(self._cuts.moved(time) / time_base))
        packet.pts = packet.dts = self._latest
        packet.duration = max(0, round(left / time_base))
        self.log.add(self._latest * time_base, packet)
        packet.stream = self.stream
        self._out.mux(packet)

    def finish(self) -> None:
        """Nothing is held back."""
