"""The commands that explain, compare and audit models, and their options."""

from typing import Annotated

import typer

from figleaf.cli.commands.modelling import Backbone, Cache, Epochs, Labels, Seed, Trainer
from figleaf.cli.commands.options import AsJson
from figleaf.settings import BACKBONE, Metric, Study


def compare(
    labels: Labels,
    presets: Annotated[
        list[Study] | None,
        typer.Option(
            "--preset",
            case_sensitive=False,
            help="One of the paper's studies. Repeatable. [default: ablations]",
        ),
    ] = None,
    configurations: Annotated[
        list[str] | None,
        typer.Option(
            "--config",
            metavar="KEY=VALUE,...",
            help="One to compare, such as default or cell=lstm,layers=3. Repeatable.",
        ),
    ] = None,
    out: Annotated[
        str, typer.Option(metavar="DIR", help="For the finished runs and the report.")
    ] = "comparison",
    runs: Annotated[
        int | None,
        typer.Option(
            min=2, max=100, metavar="N", help="Of each. [default: enough to rule out luck]"
        ),
    ] = None,
    metric: Annotated[
        Metric, typer.Option(case_sensitive=False, help="Of frames.")
    ] = Metric.ACCURACY,
    backbone: Backbone = BACKBONE,
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="Accuracy takes its threshold for 0.5.")
    ] = None,
    cache: Cache = None,
    epochs: Epochs = 50,
    seed: Seed = 0,
    device: Trainer = "auto",
    as_json: AsJson = False,
) -> None:
    """Train temporal models of several configurations repeatedly, and rank them.

    Repeat the command to carry on after an interruption.
    """
    from figleaf.cli.studies import run_compare

    course = (labels, out, "", 1, seed, epochs, device)
    raise typer.Exit(
        run_compare(
            course,
            backbone,
            presets or [],
            configurations or [],
            runs,
            metric,
            policy,
            cache,
            as_json,
        )
    )
