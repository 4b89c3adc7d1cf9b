"""The record of one video track's looks, and the segments that it comes to."""

from array import array
from bisect import bisect_left, bisect_right

import numpy as np

from figleaf.media.sampling import Frame
from figleaf.models.shots import ShotFinder
from figleaf.results import FoundObject, Segment
from figleaf.scanning.evidence import Evidence
from figleaf.scanning.judge import Judge, Look
from figleaf.timeline.grouping import Span
from figleaf.timeline.keyframes import keyframe_times
from figleaf.timeline.scenes import Run, Timeline

_OBJECT_COLUMNS = 7  # time, label, score, box


class TrackRecord:
    def __init__(self, judge: Judge, number: int) -> None:
        self._judge, self._number = judge, number
        self._evidence = Evidence(judge)
        self._objects = array("d")
        self._shots: ShotFinder | None = None
        self._seen_until = 0.0
        self.timeline = Timeline()
        self.size = (0, 0)
        self.looks = 0
        self.longest_gap = 0.0

    def open_run(self, time: float) -> Run | None:
        return self.timeline.open_run(time)

    def add(self, frame: Frame, look: Look) -> None:
        picture = frame.picture
        if not self.looks:
            self.size = picture.width, picture.height
        self.looks += 1
        self.note_gap_until(frame.time)
        self._seen_until = frame.last_tick_time
        evidence, standing = self._evidence.weigh(frame.time, look, self.open_run(frame.time))
        self.timeline.add((frame.time, frame.until), look.score, evidence, look.threshold)
        if standing:
            self._shots = self._shots or ShotFinder()
            self._shots.add(frame.time, look.views[0].pixels)
        # If the size changes in mid-stream, boxes stay in the size that the result states.
        stretch = (self.size[0] / picture.width, self.size[1] / picture.height) * 2
        for hit in standing:
            self._objects.extend((frame.time, hit.label, hit.score, *(hit.box * stretch)))

    def pass_over(self, frames: list[Frame]) -> None:
        self.timeline.extend_last(frames[-1].until)

    def note_gap_until(self, time: float) -> None:
        self.longest_gap = max(self.longest_gap, time - self._seen_until)

    def findings(self, duration: float) -> tuple[list[Segment], list[Segment]]:
        """The segments and the glimpses."""
        segments = self.timeline.segments(duration)
        glimpses = self.timeline.glimpses(segments)
        return list(map(self._describe, segments)), list(map(self._describe, glimpses))

    def _describe(self, span: Span) -> Segment:
        every_cut = self._shots.cuts if self._shots else []
        cuts = every_cut[bisect_right(every_cut, span[0]) : bisect_left(every_cut, span[1])]
        objects = self._objects_in(span, cuts)
        score, rank_score = self.timeline.scores(span)
        return Segment(
            start=round(span[0], 3),
            end=round(span[1], 3),
            score=round(score, 4),
            rank_score=round(rank_score, 4),
            severity=max((item.severity for item in objects), default=0),
            objects=objects,
            cuts=[round(cut, 3) for cut in cuts],
            source=self._judge.detector.card.name,
            track=self._number,
        )

    def _objects_in(self, span: Span, cuts: list[float]) -> list[FoundObject]:
        """Those on the keyframes and on each label's peak frame, so that no label is lost."""
        rows = np.frombuffer(self._objects).reshape(-1, _OBJECT_COLUMNS)
        rows = rows[slice(*np.searchsorted(rows[:, 0], span))]
        times, labels, scores = rows[:, :3].T
        chosen = keyframe_times(span, cuts, np.unique(times))
        for label in np.unique(labels):
            chosen.add(times[np.where(labels == label, scores, -1).argmax()])
        return [
            self._judge.report(int(label), score, np.array(box), time=time)
            for time, label, score, *box in rows[np.isin(times, list(chosen))].tolist()
        ]
