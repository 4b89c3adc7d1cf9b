"""Which subtitles may stay in a copy: only those that were read, judged and found harmless."""

from bisect import bisect_right
from collections.abc import Iterable

from figleaf.media.contents import TextTrack
from figleaf.media.embedded import holds_files
from figleaf.scanning.text.findings import TextFindings

_LEAST_CUE_WITH_FILE = 256  # bytes


class CueFilter:
    """Knows a cue by its bytes, since several may share a time."""

    def __init__(
        self, judged: Iterable[tuple[TextTrack, TextFindings]], keeps_flagged: bool
    ) -> None:
        self._kept: dict[int, set[bytes]] = {}
        self.dropped_tracks: set[int] = set()
        self.flagged = self.unjudged = 0
        for text_track, found in judged:
            self._add(text_track, found, keeps_flagged)

    def keeps(self, track: int, packet: bytes) -> bool:
        return track not in self.dropped_tracks and (
            track not in self._kept or packet in self._kept[track]
        )

    def _add(self, text_track: TextTrack, found: TextFindings, keeps_flagged: bool) -> None:
        track, offsets = text_track.track or 0, [offset for offset, _ in text_track.packets]

        def packets_at(starts: Iterable[int]) -> set[int]:
            return {bisect_right(offsets, start) - 1 for start in starts}

        # A near miss is a cue that would be flagged in a shorter film.
        hits = [] if keeps_flagged else [*found.passages, *found.near_misses]
        flagged = packets_at(it.start for it in hits)
        with_files = {
            place
            for place, (_, packet) in enumerate(text_track.packets)
            if len(packet) >= _LEAST_CUE_WITH_FILE and holds_files(packet)
        }
        unjudged = (packets_at(found.unjudged if found.gap else ()) | with_files) - flagged
        self.flagged += len(flagged)
        # In a foreign track, short lines pass for English.
        if (found.gap and found.gap.share > 0.5) or ((flagged or unjudged) and not offsets):
            self.dropped_tracks.add(track)
        elif offsets or not text_track.spans:
            self.unjudged += len(unjudged)
            packets = [packet for _, packet in text_track.packets]
            self._kept[track] = set(packets) - {packets[place] for place in flagged | unjudged}
