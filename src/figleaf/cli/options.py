"""Options that several commands take."""

from dataclasses import fields
from typing import Annotated, Any

import typer

from figleaf.options import Effort, Precision, Runtime, ScanOptions

PolicyFile = Annotated[
    str | None,
    typer.Option(
        "--policy", metavar="FILE", help="A TOML file of the labels and thresholds that flag."
    ),
]
Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model", metavar="DIR|NAME", help="A model's folder, ONNX file or hub name. Repeatable."
    ),
]
Alone = Annotated[
    bool,
    typer.Option(
        "--alone",
        help="Flag images and video only with --model. The default detector just lists objects.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Write one JSON object.")]
EffortName = Annotated[
    Effort | None,
    typer.Option(
        case_sensitive=False, help="How densely to sample video frames. [default: standard]"
    ),
]
CaseFile = Annotated[str, typer.Argument(metavar="CASE", help="A file made by scan --case.")]
FailIfFlagged = Annotated[
    bool, typer.Option("--fail-if-flagged", help="Exit with status 3 unless every input is clean.")
]
Device = Annotated[str, typer.Option(metavar="cpu|cuda[:N]", help="Where to run the model.")]
RuntimeName = Annotated[
    Runtime, typer.Option(help="auto uses OpenVINO on a CPU, where it is installed.")
]
PrecisionName = Annotated[
    Precision, typer.Option(help="auto uses 16-bit floats where the CPU is faster with them.")
]
PasswordFile = Annotated[
    str | None,
    typer.Option(
        "--passwords", metavar="FILE", help="Passwords to try on encrypted files, one a line."
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a file that exists.")]
StallTimeout = Annotated[
    float,
    typer.Option(
        min=1, metavar="SECONDS", help="Give up on a file after this long without progress."
    ),
]
Html = Annotated[
    str | None,
    typer.Option("--html", "--out", metavar="FILE", help="Write an HTML report with plots."),
]
Labels = Annotated[
    str,
    typer.Argument(
        metavar="LABELS",
        help=(
            "A table with the columns path and label, and optionally start, end and group; "
            "or a folder with positive/ and negative/."
        ),
    ),
]
AnyLabels = Annotated[
    str,
    typer.Argument(metavar="LABELS", help="Labelled files or texts, in any form that train takes."),
]
ModelOut = Annotated[str, typer.Option(metavar="DIR", help="The model folder to write.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31, metavar="N", help="The random seed.")]
Epochs = Annotated[
    int,
    typer.Option(min=1, metavar="N", help="The most epochs; it stops when it no longer improves."),
]
TrainingDevice = Annotated[
    str,
    typer.Option("--device", metavar="auto|cpu|cuda[:N]", help="auto uses a GPU if there is one."),
]
Backbone = Annotated[
    str,
    typer.Option(
        "--backbone",
        "--model",
        metavar="NAME|DIR",
        help="A timm network, or a folder from train image.",
    ),
]
Cache = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="Keep extracted features here, to reuse in later runs."),
]


def scan_options_in(parameters: dict[str, Any]) -> dict[str, Any]:
    """Of a command's `locals()`, those that have the name of a field of `ScanOptions`."""
    names = {field.name for field in fields(ScanOptions)}
    return {name: value for name, value in parameters.items() if name in names}
