"""Scores the still images of one file."""

import hashlib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import chain, islice

from figleaf.media.image.decode import Still
from figleaf.media.picture import Picture
from figleaf.results import FoundObject
from figleaf.scanning.scorers.base import FrameScorer

_SMALL_SIDE, _MOST_KNOWN = 320, 4096


@dataclass
class StillFindings:
    count: int = 0
    size: tuple[int, int] | None = None
    score: float = 0.0
    objects: list[FoundObject] = field(default_factory=list)


def scan_stills(
    stills: Iterable[tuple[int, Picture]], frame_scorers: list[FrameScorer]
) -> StillFindings:
    """Scorers that do not flag come last."""
    found = StillFindings()
    for page, picture in stills:
        found.count += 1
        found.size = found.size or (picture.width, picture.height)
        objects: list[FoundObject] = []
        for scorer in frame_scorers:
            if scorer.flags or objects:
                score, own = _score(picture, page, scorer)
                found.score = max(found.score, score * scorer.flags)
                objects += own
        found.objects += objects
    found.objects.sort(key=lambda item: (-item.severity, -item.score))
    return found


def _score(picture: Picture, page: int, scorer: FrameScorer) -> tuple[float, list[FoundObject]]:
    prediction = scorer.predict(picture)
    verify, objects = scorer.verify(prediction), []
    score = 0.0 if prediction.labels else prediction.score
    for it in prediction.detections():
        verified = verify(it)
        is_confirmed = verified >= it.threshold
        score = max(score, it.score if is_confirmed else verified)
        if is_confirmed:
            objects.append(scorer.report(it.label, it.score, it.box, page=page))
    return float(scorer.calibrated(score)), objects


class SmallStills:
    """Scores each small picture once, however many files of one scan show it."""

    def __init__(self, frame_scorers: list[FrameScorer]) -> None:
        self._frame_scorers = frame_scorers
        self._known: dict[Hashable, StillFindings] = {}

    def scan(self, stills: Iterable[tuple[int, Picture]]) -> StillFindings:
        rest = iter(stills)
        read = list(islice(rest, 1))
        key = _key_of(*read[0]) if read else None
        read += islice(rest, 1 if key else 0)
        if not key or len(read) > 1:
            # Each is let go once it is scored.
            return scan_stills(
                chain((read.pop(0) for _ in range(len(read))), rest), self._frame_scorers
            )
        if (found := self._known.get(key)) is None:
            if len(self._known) >= _MOST_KNOWN:
                self._known.clear()
            found = self._known[key] = scan_stills(read, self._frame_scorers)
        return found


def _key_of(page: int, picture: Picture) -> Hashable:
    """None unless it is small, and was decoded in full."""
    size = picture.width, picture.height
    if not isinstance(picture, Still) or max(size) > _SMALL_SIDE or picture.decoded.size != size:
        return None
    return page, size, picture.transfer, hashlib.sha256(picture.decoded.tobytes()).digest()
