"""`figleaf calibrate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from figleaf.cli.console import say, table_console, with_progress
from figleaf.cli.evaluate import report_labels
from figleaf.cli.options import (
    AnyLabels,
    AsJson,
    Device,
    EffortName,
    ModelOut,
    Models,
    PolicyFile,
    PrecisionName,
    RuntimeName,
    scan_options_in,
)
from figleaf.options import Precision, Runtime, ScanOptions

_NEGATIVES_TO_TRUST = 3  # for each false alarm that is allowed


def calibrate(
    labels: AnyLabels,
    out: ModelOut,
    false_alarms: Annotated[
        float,
        typer.Option(
            min=0, max=1, metavar="SHARE", help="The share of negatives that may be flagged."
        ),
    ] = 0.05,
    model: Models = None,
    policy: PolicyFile = None,
    effort: EffortName = None,
    as_json: AsJson = False,
    device: Device = "cpu",
    runtime: RuntimeName = Runtime.AUTO,
    precision: PrecisionName = Precision.AUTO,
) -> int:
    """Fit a model's probabilities and threshold to your labels, as a new model folder.

    Exit status: 1 if any label was left out, 2 if no model was written.
    """
    from figleaf.evaluation.calibrate import recalibrate
    from figleaf.outputs.evaluation_report import figure_table

    options = ScanOptions(**scan_options_in(locals()))
    with with_progress("Interrupted: no model was written.") as step:
        report = recalibrate(labels, Path(out), false_alarms, options, step("Scanning"))
    if as_json:
        print(json.dumps(report))
    else:
        table_console().print(figure_table({"Before": report["before"], "After": report["after"]}))
    counts = "{positives:,} positive and {negatives:,} negative {unit}s".format_map(report)
    say(f"Wrote {out}, with the threshold {report['threshold']:.4g}, from {counts}.")
    say("These figures are from the labels that it was fitted to: evaluate it on others.")
    if report["after"]["false_alarm_rate"] > round(false_alarms, 4):
        say(f"No threshold that was tried keeps false alarms to {false_alarms:g}.")
    elif report["negatives"] * false_alarms < _NEGATIVES_TO_TRUST:
        say(f"That is too few negatives to vouch for a rate of {false_alarms:g}.")
    return report_labels(report)
