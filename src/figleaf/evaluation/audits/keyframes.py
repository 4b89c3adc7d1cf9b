"""The objects on keyframes against those on every frame (Borg et al. 2022, section 9.1)."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from figleaf.errors import SetupError
from figleaf.evaluation.audits.inputs import each_video
from figleaf.evaluation.media_labels import inside
from figleaf.evaluation.predict import Progress
from figleaf.media.contents import Contents
from figleaf.media.sampling import Frame
from figleaf.options import ScanOptions
from figleaf.results import Segment
from figleaf.scanning.pipeline import Pipeline
from figleaf.scanning.visual.image import scan_stills
from figleaf.scanning.visual.video import collect
from figleaf.timeline.scores import Series
from figleaf.timeline.segments import K, keyframe_times, within

KS = (2, 3, 4, 5, 6, 8, 12)
MOST_SHARE = 0.09


class Scene(NamedTuple):
    """A segment, and the labels of the objects on each of its frames."""

    path: str
    segment: Segment
    times: Series
    labels: list[Counter[str]]
    listed: dict[float, Counter[str]]
    """What the scan itself gave, by time."""
    peaks: set[float]

    def on(self, times: set[float]) -> dict[float, Counter[str]]:
        nearest = {int(abs(self.times - time).argmin()) for time in times}
        return {float(self.times[n]): self.labels[n] for n in nearest}

    def keyframes(self, k: int) -> set[float]:
        return keyframe_times(
            (self.segment.start, self.segment.end), self.segment.cuts, self.times, k
        )

    def lost(self) -> list[dict[str, Any]]:
        """The labels that the scan does not list."""
        frames = Counter(label for each in self.labels for label in each)
        place = {"path": self.path, "start": self.segment.start, "end": self.segment.end}
        absent = sorted(frames.keys() - set().union(*self.listed.values()))
        return [{**place, "label": label, "frames": frames[label]} for label in absent]

    def most_at_once(self, seen: dict[float, Counter[str]]) -> Counter[str]:
        """Summed over its shots: as near as detections come to a count of distinct objects."""
        total, times = Counter[str](), np.array(sorted(seen))
        for shot in pairwise([-math.inf, *(cut - 1e-3 for cut in self.segment.cuts), math.inf]):
            most = Counter[str]()
            for time in times[within(times, shot)].tolist():
                most |= seen[time]
            total += most
        return total


def scenes_of(
    path: str,
    segments: list[Segment],
    times: Series,
    labels: list[Counter[str]],
    finders: list[str],
) -> Iterator[Scene]:
    for segment in segments:
        part = within(times, (segment.start, segment.end))
        listed = defaultdict[float, Counter[str]](Counter)
        objects = sorted(
            (it for it in segment.objects if it.source in finders), key=lambda it: it.score
        )
        for it in objects:
            listed[it.time or 0.0][it.label] += 1
        if any(labels[part]):
            peaks = {it.label: it.time or 0.0 for it in objects}
            yield Scene(path, segment, times[part], labels[part], listed, set(peaks.values()))


class Tally:
    def __init__(self, scenes: list[Scene], severities: dict[str, int], frames: int) -> None:
        self._scenes, self._severities, self._frames = scenes, severities, frames
        self.everything = [dict(zip(it.times.tolist(), it.labels, strict=True)) for it in scenes]
        self._whole = list(map(Scene.most_at_once, scenes, self.everything))
        self.frames_in_segments = sum(map(len, self.everything))

    def of(self, chosen: list[dict[float, Counter[str]]]) -> dict[str, Any]:
        found = [
            scene.most_at_once(seen) & whole
            for scene, seen, whole in zip(self._scenes, chosen, self._whole, strict=True)
        ]
        counts = {
            "segments": Counter(label for each in found for label in each),
            "objects": sum(found, Counter[str]()),
            "detections": Counter(
                label for seen in chosen for it in seen.values() for label in it.elements()
            ),
        }
        labels, count = sorted(set().union(*self._whole)), sum(map(len, chosen))
        is_same = [
            self._severity(it) == self._severity(whole)
            for it, whole in zip(found, self._whole, strict=True)
        ]
        return {
            "keyframes": count,
            "share_of_segment_frames": round(count / self.frames_in_segments, 4),
            "share_of_frames": round(count / self._frames, 4),
            "labels_kept": round(sum(map(len, found)) / sum(map(len, self._whole)), 4),
            "severity_kept": round(sum(is_same) / len(is_same), 4),
            "objects_kept": round(
                counts["objects"].total() / sum(it.total() for it in self._whole), 4
            ),
            "by_label": {
                label: {name: it[label] for name, it in counts.items()} for label in labels
            },
        }

    def _severity(self, labels: Counter[str]) -> int:
        return max((self._severities[label] for label in labels), default=0)


def audit_keyframes(paths: list[str], options: ScanOptions, progress: Progress) -> dict[str, Any]:
    pipeline, scenes, faults = Pipeline(replace(options, depth=0)), list[Scene](), list[str]()
    finders = [it for it in pipeline.ensemble.frame_scorers if it.finds_objects]
    severities = {
        label: level for it in finders for label, level in (it.policy.severity or {}).items()
    }
    names, frames, sampled, videos = [it.name for it in finders], 0, 0, 0

    def score_every_frame(
        contents: Contents, segments: list[Segment]
    ) -> tuple[Series, list[Counter[str]]]:
        spans = [(it.start, it.end) for it in segments]

        def labels(frame: Frame) -> Counter[str]:
            is_inside = spans and inside(spans, np.array([frame.time]))[0]
            found = scan_stills([(0, frame.picture)], finders).objects if is_inside else []
            return Counter(it.label for it in found)

        times, found = collect(contents.tracks[0], math.inf, labels, pipeline.threads)
        return np.array(times).round(3), found

    for path, result, opening in each_video(paths, pipeline, faults, progress):
        segments = [it for it in result.segments if not it.track]
        times, found = score_every_frame(opening(), segments)
        scenes += scenes_of(path, segments, times, found, names)
        frames, videos = frames + len(times), videos + 1
        sampled += result.coverage.frames if result.coverage else 0
    if not scenes:
        cause = "nothing to compare: no segment of any video has an object"
        raise SetupError("\n".join([*faults, cause]))
    tally = Tally(scenes, severities, frames)
    even = [{"k": k, **tally.of([it.on(it.keyframes(k)) for it in scenes])} for k in KS]
    peaked = [
        {"k": k, **tally.of([it.on(it.keyframes(k) | it.peaks) for it in scenes])} for k in KS
    ]
    return {
        "paths": paths,
        "provenance": pipeline.provenance.model_dump(),
        "videos": videos,
        "frames": frames,
        "segments": len(scenes),
        "frames_in_segments": tally.frames_in_segments,
        "every_frame": tally.of(tally.everything),
        "even": even,
        "with_peaks": peaked,
        "scan": {
            "k": K,
            **tally.of([it.listed for it in scenes]),
            "looked_at": round(sampled / frames, 4),
        },
        "lost": [it for scene in scenes for it in scene.lost()],
        "best_k": _best(peaked),
        "most_share": MOST_SHARE,
        "faults": faults,
    }


def _best(rows: list[dict[str, Any]]) -> int:
    """Within the share, the smallest that keeps the most severities, labels and objects."""
    allowed = [it for it in rows if it["share_of_segment_frames"] <= MOST_SHARE] or rows[:1]
    best = max(allowed, key=itemgetter("severity_kept", "labels_kept", "objects_kept"))
    return int(best["k"])
