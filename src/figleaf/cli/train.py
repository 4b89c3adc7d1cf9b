"""`figleaf train image`, `temporal`, `motion` and `text`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from figleaf.cli.console import UNREAD, Steps, report_faults, say, table_console, with_progress
from figleaf.cli.options import (
    AsJson,
    Backbone,
    Cache,
    Epochs,
    Labels,
    ModelOut,
    Seed,
    TrainingDevice,
)
from figleaf.errors import require_extra
from figleaf.options import BACKBONE, MOST_SPARSITY, Cell, Direction, Fusion, Search
from figleaf.outputs.formatting import counted

if TYPE_CHECKING:
    from figleaf.models.visual.config import VisualConfig

TRAINING_LIBRARIES = ("torch", "timm", "onnxscript", "sklearn")

Label = Annotated[
    str, typer.Option(metavar="NAME", help="The label of its findings, in results and policies.")
]
Severity = Annotated[
    int,
    typer.Option(
        min=1, max=4, metavar="N", help="The severity of its findings where no object is detected."
    ),
]


def image(
    labels: Labels,
    out: ModelOut,
    backbone: Annotated[
        str,
        typer.Option(
            "--backbone", "--model", metavar="NAME|DIR", help="The timm network to start from."
        ),
    ] = BACKBONE,
    epochs: Epochs = 10,
    label: Label = "EXPLICIT_IMAGE",
    severity: Severity = 1,
    seed: Seed = 0,
    device: TrainingDevice = "auto",
    as_json: AsJson = False,
) -> int:
    """Fine-tune a timm network on labelled images, or on frames of labelled videos.

    Repeat the command to resume after an interruption.
    """
    with _training(out) as step:
        from figleaf.training.visual.image import train_image
        from figleaf.training.visual.run import TrainingRun

        run = TrainingRun(labels, Path(out), label, severity, seed, epochs, device, say, step)
        config = train_image(run, backbone)
    return _report(config, out, as_json)


def temporal(
    labels: Labels,
    out: ModelOut,
    backbone: Backbone = BACKBONE,
    cell: Annotated[
        Cell, typer.Option(case_sensitive=False, help="The recurrent cell.")
    ] = Cell.GRU,
    layers: Annotated[int, typer.Option(min=1, max=8, metavar="N", help="Recurrent layers.")] = 2,
    direction: Annotated[
        Direction, typer.Option(case_sensitive=False, help="forward uses only earlier frames.")
    ] = Direction.BOTH,
    changes: Annotated[
        bool, typer.Option(help="Also input how features change between frames.")
    ] = True,
    sparsity: Annotated[
        float,
        typer.Option(
            min=0,
            max=MOST_SPARSITY,
            metavar="SHARE",
            help="Prune this share of the weights, such as 0.6.",
        ),
    ] = 0.0,
    configuration: Annotated[
        str,
        typer.Option(
            "--config",
            metavar="KEY=VALUE,...",
            help="More hyperparameters, as in compare --config.",
        ),
    ] = "",
    cache: Cache = None,
    epochs: Epochs = 50,
    label: Label = "EXPLICIT_VIDEO",
    severity: Severity = 1,
    seed: Seed = 0,
    device: TrainingDevice = "auto",
    as_json: AsJson = False,
) -> int:
    """Train a recurrent network on the features of labelled videos, and calibrate it.

    Repeat the command to resume after an interruption.
    """
    with _training(out) as step:
        from figleaf.models.visual.config import SEQUENCE
        from figleaf.training.visual.costs import beside_its_dense_twin
        from figleaf.training.visual.rnn import RnnConfig
        from figleaf.training.visual.run import TrainingRun
        from figleaf.training.visual.temporal import train_temporal

        # As text, so that a wrong value gets the same message as one in --config.
        chosen = f"cell={cell},layers={layers},direction={direction},changes={changes}"
        network = RnnConfig().changed(f"{chosen},sparsity={sparsity}").changed(configuration)
        run = TrainingRun(labels, Path(out), label, severity, seed, epochs, device, say, step)
        config = train_temporal(run, backbone, network, Path(cache) if cache else None)
        # Timings stay out of the config, which is the same after every training.
        is_pruned = config.training.get("sparsity")
        costs = beside_its_dense_twin(Path(out, SEQUENCE)) if is_pruned else None
    return _report(config, out, as_json, costs)


def motion(
    labels: Labels,
    out: ModelOut,
    backbone: Annotated[
        str, typer.Option("--backbone", "--model", metavar="NAME|DIR", help="A timm network.")
    ] = BACKBONE,
    pretrained: Annotated[
        bool, typer.Option(help="Start from the backbone's weights, not random ones.")
    ] = True,
    size: Annotated[
        int,
        typer.Option(min=32, max=512, metavar="PIXELS", help="The side of the CNNs' square input."),
    ] = 112,
    interval: Annotated[
        float,
        typer.Option(
            min=0.04,
            max=2,
            metavar="SECONDS",
            help="Time between the two compared frames, rounded to 1/12 s.",
        ),
    ] = 0.167,
    fusion: Annotated[
        Fusion,
        typer.Option(case_sensitive=False, help="The fusion classifier to save; all are compared."),
    ] = Fusion.FOREST,
    still: Annotated[
        bool, typer.Option("--still", help="Add a fourth CNN, on the frame itself.")
    ] = False,
    epochs: Annotated[int, typer.Option(min=1, metavar="N", help="Epochs for each CNN.")] = 3,
    label: Label = "EXPLICIT_MOTION",
    severity: Severity = 1,
    seed: Seed = 0,
    device: TrainingDevice = "auto",
    as_json: AsJson = False,
) -> int:
    """Train a CNN on each of three motion features, and a classifier that fuses them.

    Repeat the command to resume after an interruption.
    """
    with _training(out, "skl2onnx") as step:
        from figleaf.training.visual.motion import MotionConfig, train_motion
        from figleaf.training.visual.run import TrainingRun

        run = TrainingRun(labels, Path(out), label, severity, seed, epochs, device, say, step)
        networks = MotionConfig(
            backbone=backbone,
            is_pretrained=pretrained,
            size=size,
            interval=interval,
            fusion=fusion,
            with_still=still,
        )
        config = train_motion(run, networks)
    return _report(config, out, as_json)


def text(
    labels: Annotated[
        str,
        typer.Argument(
            metavar="LABELS",
            help="A table with the columns text and label (1 or 0), a folder of such tables, "
            "or a folder with positive/ and negative/.",
        ),
    ],
    out: ModelOut,
    search: Annotated[
        Search,
        typer.Option(
            "--grid",
            case_sensitive=False,
            help="quick tries linear classifiers on word counts; full tries the whole grid.",
        ),
    ] = Search.QUICK,
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="multilingual|NAME|DIR",
            help="Read texts with a sentence encoder from the Hugging Face hub or a folder.",
        ),
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="The texts' language, such as de. [default: detected]"),
    ] = None,
    seed: Seed = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Write the table as JSON Lines.")] = False,
) -> int:
    """Compare encoders and classifiers by five-fold cross-validation, and save the best.

    Exit status: 0 if every row was used, 1 if one was left out, 2 if no model was written.
    """
    # The larger extra holds the smaller, so name the one that will be enough.
    extra = "train-text" if search is Search.QUICK and encoder is None else "train"
    require_extra(extra, "training a text model", "sklearn", "scipy")
    from figleaf.evaluation.text_labels import read_labelled_texts
    from figleaf.outputs.terminal import trial_table
    from figleaf.training.text.train import TextTrainer

    with with_progress("Interrupted: no model was written.") as step:
        trainer = TextTrainer(search, encoder, language, seed, say, step("Training"))
        data = read_labelled_texts(labels)
        report_faults(data.faults)
        trials, config = trainer.train(data, Path(out))
    rows = [trial.summary() for trial in trials]
    if as_json:
        print(*map(json.dumps, rows), sep="\n")
    else:
        table_console().print(trial_table(rows))
    best = "{encoder}; {classifier}, {settings}".format_map(rows[0])
    say(f"Wrote {out} ({best}), with the threshold {config.threshold:g}.")
    if data.faults:
        say(f"{counted(len(data.faults), 'row')} could not be used.")
    return UNREAD if data.faults else 0


@contextmanager
def _training(out: str, *more_libraries: str) -> Iterator[Steps]:
    from figleaf.models.folder import require_room

    with with_progress("Interrupted: repeat the command to resume.") as step:
        require_extra("train", "training", *TRAINING_LIBRARIES, *more_libraries)
        require_room(Path(out))
        yield step


def _report(
    config: "VisualConfig", out: str, as_json: bool, costs: dict[str, Any] | None = None
) -> int:
    from figleaf.outputs.comparison_report import pruning_report
    from figleaf.outputs.evaluation_report import figure_table, kinds_table

    notes = config.training
    if as_json:
        print(json.dumps(config.model_dump() | ({"pruning": costs} if costs else {})))
    elif config.motion:
        table_console().print(kinds_table(notes["table"]))
    else:
        table_console().print(
            figure_table({"Before calibration": notes["before"], "After": notes["after"]})
        )
    if costs and not as_json:
        pruning_report(costs).print(table_console())
    if notes.get("measured_on", "test") != "test":
        say("Too few groups for a test split: these figures are from the tuning split.")
    fitted = f"the threshold {config.threshold:g}"
    if config.sequence:
        fitted += f" and tau {config.sequence.least_share:g}"
    if config.motion:
        fitted = (
            f"the {notes['fusion']} fusion and the verdict share {config.motion.verdict_share:g}"
        )
    say(f"Wrote {out}, with {fitted}.")
    return 0
