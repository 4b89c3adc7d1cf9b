"""The audit of logos."""

from typing import Any

from figleaf.outputs.studies.sheet import Bar, Bars, Figures, Gallery, Map, Sheet, share

_EXPERIMENTS = {"control": "As they are", "swapped": "Logos swapped", "masked": "Logo areas masked"}
_VERDICTS = {
    "shortcut": "Shortcut: the model relies on logos. Train it on data in which they do not give "
    "the class away.",
    "unclear": "Unclear: accuracy falls when the logos change, but too few groups show it to rule "
    "out chance.",
    "passed": "Passed: changing the logos that were found costs less than five points of accuracy.",
    "no logos": "No logo was found, so nothing was swapped or masked.",
}
_MOST_PICTURES = 60


def logos_sheet(report: dict[str, Any]) -> Sheet:
    classes, experiments = report["classes"], report["experiments"]
    levels = [level for level, figures in experiments["control"].items() if figures]
    counts = [
        (
            name.capitalize(),
            f"{it['files']:,}",
            f"{it['with_logos']:,}",
            share(it["with_logos"] / it["files"]),
        )
        for name, it in classes.items()
    ]
    rows = [
        (_EXPERIMENTS[name], *(cell for level in levels for cell in _cells(name, each[level])))
        for name, each in experiments.items()
    ]
    header = [cell for level in levels for cell in (f"{level.capitalize()} right", "Change (95%)")]
    sheet = Sheet(
        f"Logos in {report['labels']}",
        [_VERDICTS[report["verdict"]]],
        [
            Figures(("Class", "Files", "With a logo", "Share"), counts),
            Figures(("Test", *header), rows),
        ],
        [
            Bars(
                f"{level.capitalize()} right",
                [
                    Bar(_EXPERIMENTS[name], each[level]["accuracy"])
                    for name, each in experiments.items()
                ],
                mark=1,
            )
            for level in levels
        ],
    )
    likeliest = max(max(row) for it in classes.values() for row in it["map"])
    for label, (name, it) in enumerate(classes.items()):
        shown = [
            (each["path"], each["jpeg"])
            for each in report["logos"]
            if "jpeg" in each and each["label"] == label
        ]
        sheet.plots += [
            Map(
                f"Where {name} files have a logo (full colour: {likeliest:.0%})",
                [[round(cell / (likeliest or 1), 2) for cell in row] for row in it["map"]],
            ),
            Gallery(f"Logos of {name} files", shown[:_MOST_PICTURES]),
        ]
    if count := report["trained_on"]:
        sheet.remarks.append(
            f"The model was trained on {count:,} of these. It may know those by heart, "
            "which can hide a shortcut."
        )
    if count := report["files_left_out"]:
        sheet.remarks.append(f"A sample was taken, leaving out {count:,} files; see --most.")
    return sheet


def _cells(experiment: str, figures: dict[str, Any]) -> tuple[str, str]:
    interval = " ({:+.1%} to {:+.1%})".format(*figures["interval"]) if figures["interval"] else ""
    change = "" if experiment == "control" else f"{figures['change']:+.1%}{interval}"
    return share(figures["accuracy"]), change
