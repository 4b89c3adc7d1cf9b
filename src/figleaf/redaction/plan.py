"""What to obscure or cut, from a scan of every frame and from a reviewer's decision."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from figleaf.media.obscuring import WHOLE
from figleaf.media.picture import Area
from figleaf.results import FoundObject, Result, Segment
from figleaf.reviews import REVIEWER
from figleaf.settings import Mode
from figleaf.timeline.grouping import Span, merge, padded, without

PAD_SECONDS = 0.25
JOIN_SECONDS = 0.5  # a shorter gap would only flicker
HOLD_SECONDS = 0.4
BOX_PAD = 0.3  # of the box's longer side, on each side
_REVIEW_REACH = 0.75  # a look at every frame finds the edges of a scene a little further out
_SAME_TIME = 0.002


class Plan:
    def __init__(self, fresh: Result, reviewed: Result | None, mode: Mode) -> None:
        self._fresh, self._reviewed, self._mode = fresh, reviewed, mode
        self._found = [*fresh.segments, *fresh.glimpses]
        self._spans: dict[int, list[Span]] = {}
        self._objects: dict[int, tuple[list[float], list[Area]]] = {}
        end = fresh.duration or 0.0
        # Whatever follows the last frame that was read was not judged either.
        unread = [(it.start, it.end + 1e6 * (it.end >= end - _SAME_TIME)) for it in fresh.missing]
        self.cuts = merge([*unread, *(self.spans(None) if mode is Mode.CUT else ())])
        cues = [] if self._is_rejected else fresh.passages
        self._cues = sorted((cue.track or 0, cue.start_time or 0.0) for cue in cues)

    @property
    def _is_rejected(self) -> bool:
        review = self._reviewed and self._reviewed.review
        return bool(review and review.verdict == "rejected")

    def spans(self, track: int | None) -> list[Span]:
        """Of one track, or of them all."""
        reviewed = self._reviewed
        kept = [*reviewed.segments, *reviewed.glimpses] if reviewed else []
        spans = merge(padded(_times([*self._found, *kept], track), PAD_SECONDS), JOIN_SECONDS)
        if reviewed is None or reviewed.review is None:
            return spans
        if reviewed.review.verdict == "confirmed" and not (
            kept or reviewed.passages or reviewed.objects
        ):
            return [(0.0, (self._fresh.duration or 0.0) + 1)]  # they did not say where
        if not (self._is_rejected or reviewed.review.has_own_segments):
            return spans
        chosen = merge(_times(kept, track))
        cleared = without(merge((it.start, it.end) for it in reviewed.review.seen), chosen)
        cleared = [(start, end) for start, end in cleared if end - start > _SAME_TIME]
        return merge([*without(spans, merge(padded(cleared, _REVIEW_REACH))), *chosen])

    def areas(self, track: int, start: float, end: float) -> list[Area]:
        if self._mode is Mode.CUT or not self._covers(track, start, end):
            return []
        if self._mode is Mode.FRAMES:
            return [WHOLE]
        times, boxes = self._boxes(track)
        held = boxes[
            bisect_left(times, start - HOLD_SECONDS) : bisect_right(times, start + HOLD_SECONDS)
        ]
        if not held:
            return [WHOLE]
        if bisect_left(times, start - _SAME_TIME) == bisect_right(times, start + _SAME_TIME):
            return [_around(held)]  # it was missed here, and may be anywhere between
        return _joined(held)

    def drops_cue(self, track: int, start: float) -> bool:
        place = bisect_left(self._cues, (track, start - 10 * _SAME_TIME))
        return place < len(self._cues) and self._cues[place] <= (track, start + 10 * _SAME_TIME)

    @property
    def cues_dropped(self) -> int:
        return len(set(self._cues))

    def pages(self) -> dict[int, list[Area]]:
        """For an image."""
        reviewed, pages = self._reviewed, dict[int, list[Area]]()
        if self._is_rejected:
            return pages
        for item in [*self._fresh.objects, *(reviewed.objects if reviewed else ())]:
            # Boxes on a later page are in pixels of a size that the result does not give.
            is_boxed = self._mode is Mode.BOXES and not item.page
            pages.setdefault(item.page or 0, []).append(self._area(item) if is_boxed else WHOLE)
        if not pages and reviewed is not None and reviewed.flagged:
            frames = self._fresh.coverage.frames if self._fresh.coverage else 1
            return {page: [WHOLE] for page in range(frames)}
        return {page: _joined(areas) for page, areas in pages.items()}

    def _covers(self, track: int, start: float, end: float) -> bool:
        if track not in self._spans:
            self._spans[track] = self.spans(track)
        spans = self._spans[track]
        near = spans[max(0, bisect_left(spans, (start,)) - 1) : bisect_left(spans, (end,))]
        shared = sum(max(0.0, min(end, last) - max(start, first)) for first, last in near)
        # Padding alone does not take a slide that stays for seconds.
        return shared >= (end - start) / 2 or shared > PAD_SECONDS + _SAME_TIME

    def _boxes(self, track: int) -> tuple[list[float], list[Area]]:
        if track not in self._objects:
            found = (item for it in self._found if it.track == track for item in it.objects)
            timed = sorted((item.time or 0.0, self._area(item)) for item in found)
            self._objects[track] = [time for time, _ in timed], [area for _, area in timed]
        return self._objects[track]

    def _area(self, item: FoundObject) -> Area:
        x0, y0, x1, y1 = item.box
        pad = BOX_PAD * max(x1 - x0, y1 - y0)
        grown = Area(x0 - pad, y0 - pad, x1 + pad, y1 + pad)
        shares = grown.scaled(1 / (self._fresh.width or 1), 1 / (self._fresh.height or 1))
        return Area(*(min(1.0, max(0.0, share)) for share in shares))


def _times(segments: Iterable[Segment], track: int | None) -> list[Span]:
    """A reviewer's own segments hold for every track."""
    return [
        (it.start, it.end) for it in segments if track in (None, it.track) or it.source == REVIEWER
    ]


def _around(areas: list[Area]) -> Area:
    x0, y0, x1, y1 = zip(*areas, strict=True)
    return Area(min(x0), min(y0), max(x1), max(y1))


def _joined(areas: list[Area]) -> list[Area]:
    joined: list[Area] = []
    for area in areas:
        met = [
            it
            for it in joined
            if it.x0 < area.x1 and area.x0 < it.x1 and it.y0 < area.y1 and area.y0 < it.y1
        ]
        joined = [*(it for it in joined if it not in met), _around([area, *met])]
    return joined
