"""The audit of shot detection."""

from typing import Any

from figleaf.outputs.studies.sheet import Bar, Bars, Figures, Sheet, share


def shots_sheet(report: dict[str, Any]) -> Sheet:
    finders = report["finders"]
    totals = [
        (
            name,
            *(f"{it[key]:,}" for key in ("right", "missed", "false")),
            share(it["precision"]),
            share(it["recall"]),
            f"{it['seconds']:.1f}",
        )
        for name, it in finders.items()
    ]
    videos = [
        (
            video["path"],
            f"{len(video['cuts']):,}",
            *(
                f"{len(it['missed']):,} missed, {len(it['false']):,} false"
                for it in video["finders"].values()
            ),
        )
        for video in report["videos"]
    ]
    return Sheet(
        f"Cuts in {report['labels']}",
        [f"A cut is right if it is within {report['near']:g} s of a known one."],
        [
            Figures(
                ("Finder", "Right", "Missed", "False", "Precision", "Recall", "Seconds"), totals
            ),
            Figures(("Video", "Cuts", *finders), videos),
        ],
        [
            *(
                Bars(
                    key.capitalize(),
                    [Bar(name, it[key] or 0) for name, it in finders.items()],
                    mark=1,
                )
                for key in ("recall", "precision")
            ),
            Bars(
                "Time, with decoding",
                [Bar(name, it["seconds"]) for name, it in finders.items()],
                "{:.1f} s",
            ),
        ],
    )
