"""`figleaf audit logos`, `keyframes` and `shots`."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated, Any

import typer

from figleaf.cli.console import UNREAD, Steps, report_faults, say, table_console, with_progress
from figleaf.cli.options import (
    AsJson,
    Device,
    EffortName,
    Html,
    Labels,
    Models,
    Overwrite,
    PolicyFile,
    scan_options_in,
)
from figleaf.errors import SetupError
from figleaf.options import AUDITED_FILES, ScanOptions

if TYPE_CHECKING:
    from figleaf.outputs.study_report import StudyReport

Figures = dict[str, Any]


def logos(
    labels: Labels,
    model: Models = None,
    policy: PolicyFile = None,
    effort: EffortName = None,
    most: Annotated[
        int, typer.Option(min=2, metavar="N", help="Audit a random sample of at most N files.")
    ] = AUDITED_FILES,
    html: Html = None,
    pictures: Annotated[
        bool, typer.Option("--pictures", help="Include an unblurred crop of each logo found.")
    ] = False,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    device: Device = "cpu",
) -> int:
    """Find logos, swap and mask them, and say whether the model relies on them.

    Exit status: 1 if a file could not be used, 2 if nothing was measured.
    """
    from figleaf.evaluation.audits.logos import audit_logos
    from figleaf.outputs.audit_reports import logos_report

    if pictures and not (html or as_json):
        raise SetupError("--pictures has no effect without --html or --json")
    options = ScanOptions(**scan_options_in(locals()))
    return _run(
        lambda step: audit_logos(labels, options, step, most, pictures),
        logos_report,
        html,
        overwrite,
        as_json,
    )


def keyframes(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH", help="Videos, folders or tables of labels.")
    ],
    model: Models = None,
    policy: PolicyFile = None,
    effort: EffortName = None,
    html: Html = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    device: Device = "cpu",
) -> int:
    """Compare the objects found on each segment's keyframes with those on all its frames.

    Exit status: 1 if a file could not be used, 2 if nothing was measured.
    """
    from figleaf.evaluation.audits.keyframes import audit_keyframes
    from figleaf.outputs.audit_reports import keyframes_report

    options = ScanOptions(**scan_options_in(locals()))
    return _run(
        lambda step: audit_keyframes(paths, options, step("Scanning")),
        keyframes_report,
        html,
        overwrite,
        as_json,
    )


def shots(
    cuts: Annotated[
        str,
        typer.Argument(
            metavar="CUTS", help="Known cuts: a table with path, time and optionally until."
        ),
    ],
    model: Annotated[
        str | None,
        typer.Option(metavar="DIR|NAME", help="A shot model to compare with the default."),
    ] = None,
    near: Annotated[
        float,
        typer.Option(min=0, metavar="SECONDS", help="How far from a known cut a match may be."),
    ] = 0.25,
    html: Html = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    device: Device = "cpu",
) -> int:
    """Measure how well cuts between shots are found.

    Exit status: 1 if a file could not be used, 2 if nothing was measured.
    """
    from figleaf.evaluation.audits.shots import audit_shots
    from figleaf.outputs.audit_reports import shots_report

    if device != "cpu" and model is None:
        raise SetupError("--device has no effect without --model: the default runs on the CPU")
    return _run(
        lambda step: audit_shots(cuts, model, near, device, step("Finding cuts")),
        shots_report,
        html,
        overwrite,
        as_json,
    )


def _run(
    audit: Callable[[Steps], Figures],
    report_of: Callable[[Figures], "StudyReport"],
    html: str | None,
    overwrite: bool,
    as_json: bool,
) -> int:
    from figleaf.outputs.destination import writing

    with (
        with_progress("Interrupted.") as step,
        writing(html, "utf-8", overwrite) if html else nullcontext() as page,
    ):
        report = report_of(figures := audit(step))
        if page is not None:
            report.write_page(page)
    return print_study(figures, report, as_json)


def print_study(figures: Figures, report: "StudyReport", as_json: bool) -> int:
    if as_json:
        print(json.dumps(figures))
    else:
        report.print(table_console())
    report_faults(faults := figures.get("faults", []))
    for remark in report.remarks:
        say(remark)
    return UNREAD if faults else 0
