"""`figleaf evaluate`."""

import json
from contextlib import nullcontext
from typing import Any

from figleaf.cli.console import UNREAD, report_faults, say, table_console, with_progress
from figleaf.cli.options import (
    AnyLabels,
    AsJson,
    Device,
    EffortName,
    Html,
    Models,
    Overwrite,
    PolicyFile,
    PrecisionName,
    RuntimeName,
    scan_options_in,
)
from figleaf.options import Precision, Runtime, ScanOptions
from figleaf.outputs.formatting import printable


def evaluate(
    labels: AnyLabels,
    model: Models = None,
    policy: PolicyFile = None,
    effort: EffortName = None,
    html: Html = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    device: Device = "cpu",
    runtime: RuntimeName = Runtime.AUTO,
    precision: PrecisionName = Precision.AUTO,
) -> int:
    """Measure a model's accuracy on labelled files or texts.

    Without --model it measures the default models. Named models run as with scan --alone.

    Exit status: 1 if anything was refused or could not be read, 2 if nothing was measured.
    """
    from figleaf.evaluation.evaluate import measure
    from figleaf.outputs.destination import writing
    from figleaf.outputs.evaluation_report import (
        drop_rows,
        error_rows,
        figure_table,
        levels,
        segment_line,
        write_page,
    )
    from figleaf.outputs.study_report import Figures

    options = ScanOptions(**scan_options_in(locals()))
    with (
        with_progress("Interrupted.") as step,
        writing(html, "utf-8", overwrite) if html else nullcontext() as page,
    ):
        report = measure(labels, options, step("Scanning"))
        if page is not None:
            write_page(report, page)
    if as_json:
        print(json.dumps(report))
    else:
        columns = {f"{title} ({it['count']:,})": it for title, it in levels(report).items()}
        table_console().print(figure_table(columns))
        if report["segments"]:
            print(segment_line(report["segments"]))
        if report["drop"]:
            header, *rows = drop_rows(report["drop"])
            table_console().print("", Figures(header, rows).table())
        for number, (what, where, path) in enumerate(error_rows(report)):
            print("\nWorst errors\n" * (not number) + f"{what:<13}{where:<16}{printable(path)}")
    is_unread = any(it["status"] != "skipped" for it in report["not_judged"])
    return report_labels(report) or (UNREAD if is_unread else 0)


def report_labels(report: dict[str, Any]) -> int:
    """Says which labels were left out, and gives the exit status."""
    from figleaf.outputs.evaluation_report import remarks

    report_faults(report["faults"])
    for remark in remarks(report):
        say(remark)
    return UNREAD if report["faults"] or report["refused"] else 0
