"""A Kodi EDL or a WebVTT file for each film: the times that a player should skip or mute."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple

from figleaf.errors import SetupError
from figleaf.fileio import drafting, stamp_of, status_of
from figleaf.results import Listed, Result
from figleaf.timeline.segments import Span, merge, padded, without

_KODI_CUT, _KODI_MUTE = 0, 1
_APART = 0.002
_USUAL_CUE_SECONDS = 5.0  # for a cue that gives no length
_MOST_BYTES = 1 << 24
_OWN_FORMS = re.compile(
    rb"(?:\d+\.\d{3}\t\d+\.\d{3}\t[01]\n)++|WEBVTT\n(?:\n[\d:.]+ --> [\d:.]+\n"
    rb"(?:Flagged scene, severity \d|Doubtful glimpse|Dialogue to mute)\n)++"
)


class FilmOutcome(NamedTuple):
    film: str
    written: Path | None
    remark: str | None = None
    is_fault: bool = False
    """Whether someone who trusts the list may see what they meant to skip."""


class SkipEntry(NamedTuple):
    start: float
    end: float
    action: int


@dataclass
class SkipLists:
    suffix: str
    folder: Path | None
    pad: float
    join: float
    with_glimpses: bool
    overwrite: bool
    refuse_evidence: Callable[[Path], None]
    """Raises `SetupError` for a file that the case holds."""
    flagged_inside: Callable[[Listed], str | None]
    """The path of a film's worst flagged member, such as an attachment."""

    def write(self, films: Iterable[Listed]) -> Iterator[FilmOutcome]:
        taken: dict[str, str] = {}
        for film in films:
            result, name = film.result, film.result.path or ""
            left_in = result.reason and f"not read in full: {result.reason}"
            if result.members and result.flagged and (member := self.flagged_inside(film)):
                left_in = "; ".join(filter(None, (left_in, f"it holds {member}, which is flagged")))
            if result.status == "skipped" or result.presence == "gone":
                yield FilmOutcome(
                    name, None, result.reason if result.presence != "gone" else "gone"
                )
            elif not (entries := self._entries(result)):
                yield self._nothing_to_cut(film, left_in)
            elif hindrance := self._hindrance(film):
                yield FilmOutcome(name, None, hindrance, is_fault=True)
            else:
                text = _edl(entries) if self.suffix == "edl" else _vtt(entries, result)
                path = self._free_place(film, text, taken)
                fault = self._save(path, text) if path else "another film there has the same name"
                remark = fault or left_in or _unplaced(result)
                yield FilmOutcome(name, None if fault else path, remark, bool(remark))

    def _entries(self, result: Result) -> list[SkipEntry]:
        """In order and apart: Kodi ignores an entry that so much as touches another."""
        cuts = self._cuts(result)
        cues = [*result.passages, *(result.near_misses if self.with_glimpses else ())]
        spoken = [
            (start, end if (end := it.end_time or 0) > start else start + _USUAL_CUE_SECONDS)
            for it in cues
            if (start := it.start_time) is not None
        ]
        mutes = _inside(
            without(merge(padded(spoken, self.pad), _APART), padded(cuts, _APART)), result
        )
        return sorted(
            [
                *(SkipEntry(*it, _KODI_CUT) for it in cuts),
                *(SkipEntry(*it, _KODI_MUTE) for it in mutes),
            ]
        )

    def _cuts(self, result: Result) -> list[Span]:
        found = [*result.segments, *(result.glimpses if self.with_glimpses else ())]
        # At effort quick, a scene may reach as far as the looks on either side of it.
        pad = max(
            self.pad,
            result.coverage.longest_gap
            if result.provenance.effort == "quick" and result.coverage
            else 0,
        )
        return _inside(
            merge(padded([(it.start, it.end) for it in found], pad), max(self.join, _APART)), result
        )

    def _nothing_to_cut(self, film: Listed, left_in: str | None) -> FilmOutcome:
        remark = left_in or (
            "flagged, but in no scene" if film.result.flagged else "nothing to cut"
        )
        if (not film.member or self.folder) and (old := self._places(film)[0]).exists():
            remark += f"; {old} is there from before"
        return FilmOutcome(
            film.result.path or "", None, remark, bool(left_in or film.result.flagged)
        )

    def _hindrance(self, film: Listed) -> str | None:
        if self.folder is None and film.member:
            return "it is inside a container; give --out"
        try:
            if stamp_of(status_of(film.location)).split()[:2] != film.stamp.split()[:2]:
                return "it has changed since it was scanned"
        except OSError as error:
            return None if self.folder else f"it cannot be found: {error.strerror}"
        return None

    def _places(self, film: Listed) -> list[Path]:
        """A player looks for the film's own name, so films of one name go into folders."""
        name = PurePath((film.member or film.location).replace("\\", "/")).name
        own = f"{PurePath(name).stem}.{self.suffix}"
        if self.folder is None:
            return [Path(film.location).with_name(own)]
        nested = self.folder.joinpath(*PurePath(film.location).parts[1:])
        return [
            self.folder / own,
            nested / own if film.member else nested.with_name(own),
            nested / own,
        ]

    def _free_place(self, film: Listed, text: str, taken: dict[str, str]) -> Path | None:
        for path in self._places(film):
            if taken.setdefault(str(path).casefold(), text) == text:
                return path
        return None

    def _save(self, path: Path, text: str) -> str | None:
        try:
            if path.is_symlink():  # on a seized disk, it may lead anywhere
                return f"{path} is a link"
            if path.exists() and not self.overwrite:
                is_same = (
                    path.is_file()
                    and path.stat().st_size == len(text)
                    and path.read_bytes() == text.encode()
                )
                return None if is_same else f"{path} exists; --overwrite replaces it"
            if path.exists() and not _is_skip_list(path):  # which a later scan may have taken in
                self.refuse_evidence(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            with drafting(path) as draft:
                draft.write_bytes(text.encode())
        except SetupError as error:
            return str(error)
        except OSError as error:
            return f"cannot write {path}: {error.strerror}"
        return None


def _is_skip_list(path: Path) -> bool:
    is_small = path.is_file() and path.stat().st_size < _MOST_BYTES
    return is_small and bool(_OWN_FORMS.fullmatch(path.read_bytes()))


def _inside(spans: list[Span], result: Result) -> list[Span]:
    last = result.duration or math.inf
    return [(start, min(end, last)) for start, end in spans if start < min(end, last) - _APART / 2]


def _unplaced(result: Result) -> str | None:
    """A finding that has no time, so that no list can skip it."""
    if result.alerts and not (result.review and result.review.has_own_segments):
        return "it matches an alert set as a whole"
    return "its cover picture is flagged" if result.objects else None


def _edl(entries: list[SkipEntry]) -> str:
    return "".join(f"{start:.3f}\t{end:.3f}\t{action}\n" for start, end, action in entries)


def _vtt(entries: list[SkipEntry], result: Result) -> str:
    """It names no label, since a player may show it as subtitles."""
    cues = ["WEBVTT\n"]
    for start, end, action in entries:
        inside = [it.severity for it in result.segments if it.start < end and start < it.end]
        what = f"Flagged scene, severity {max(inside)}" if inside else "Doubtful glimpse"
        what = "Dialogue to mute" if action == _KODI_MUTE else what
        cues.append(f"{_timestamp(start)} --> {_timestamp(end)}\n{what}\n")
    return "\n".join(cues)


def _timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
