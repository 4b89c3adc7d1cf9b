"""Judges the still pictures of one file."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from figleaf.media.picture import Picture
from figleaf.results import FoundObject
from figleaf.scanning.judge import Judge


@dataclass
class StillFindings:
    count: int = 0
    size: tuple[int, int] | None = None
    score: float = 0.0
    objects: list[FoundObject] = field(default_factory=list)


def scan_stills(stills: Iterable[tuple[int, Picture]], judge: Judge) -> StillFindings:
    found = StillFindings()
    for page, picture in stills:
        look = judge.look(picture)
        found.count += 1
        found.size = found.size or (picture.width, picture.height)
        if not look.labels:
            found.score = max(found.score, look.score)
        check = judge.look_again(look)
        for hit in look.hits():
            checked = check(hit)
            upheld = checked >= hit.threshold
            found.score = max(found.score, hit.score if upheld else checked)
            if upheld:
                found.objects.append(judge.report(hit.label, hit.score, hit.box, page=page))
    found.objects.sort(key=lambda item: (-item.severity, -item.score))
    return found
