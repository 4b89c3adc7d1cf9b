"""The audit of keyframes."""

from typing import Any

from figleaf.outputs.studies.sheet import Bar, Bars, Figures, Sheet, share

_COLUMNS = {
    "share_of_segment_frames": "Of segments' frames",
    "share_of_frames": "Of all frames",
    "labels_kept": "Labels kept",
    "severity_kept": "Same severity",
    "objects_kept": "Objects kept",
}
_MOST_LOST = 20
_COUNTS = {"segments": "Segments with it", "objects": "Objects", "detections": "Detections"}


def keyframes_sheet(report: dict[str, Any]) -> Sheet:
    scan, whole = report["scan"], report["every_frame"]["by_label"]
    peaked = {f"K = {it['k']}, with peaks": it for it in report["with_peaks"]}
    ways = {f"K = {it['k']}": it for it in report["even"]} | peaked | {"As a scan lists them": scan}
    by_label = [
        (label, *(f"{scan['by_label'][label][key]:,} of {counts[key]:,}" for key in _COUNTS))
        for label, counts in whole.items()
    ]
    kept = [
        Bar(label, scan["by_label"][label]["objects"] / it["objects"])
        for label, it in whole.items()
    ]
    return Sheet(
        f"Keyframes in {', '.join(report['paths'][:3])}",
        [
            "In {videos:,} videos, {segments:,} segments hold {frames_in_segments:,} of the "
            "{frames:,} frames.".format_map(report),
            "A scan lists the objects on {share_of_segment_frames:.1%} of those, with K = {k}; to "
            "find its segments, it looks at {looked_at:.1%} of all frames.".format_map(scan),
            f"Within {report['most_share']:.0%} of the segments' frames, the best K is "
            f"{report['best_k']}.",
        ],
        [
            Figures(
                ("Keyframes", *_COLUMNS.values()),
                [(name, *(share(it[key]) for key in _COLUMNS)) for name, it in ways.items()],
            ),
            Figures(("A scan against every frame", *_COUNTS.values()), by_label),
            Figures(
                ("Not listed by a scan", "From", "Label", "Frames with it"),
                [
                    (it["path"], f"{it['start']:.1f} s", it["label"], f"{it['frames']:,}")
                    for it in report["lost"][:_MOST_LOST]
                ],
            ),
        ],
        [
            Bars("Objects that a scan lists, against those on every frame", kept, mark=1),
            Bars(
                "Labels kept", [Bar(name, it["labels_kept"]) for name, it in ways.items()], mark=1
            ),
            Bars(
                "Keyframes, as a share of the segments' frames",
                [Bar(name, it["share_of_segment_frames"]) for name, it in peaked.items()],
                mark=report["most_share"],
            ),
        ],
    )
