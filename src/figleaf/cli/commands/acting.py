"""The commands that act on results, and their options."""

from typing import Annotated

import typer

from figleaf.cli.commands.options import (
    Alone,
    AsJson,
    CaseFile,
    Device,
    Models,
    Overwrite,
    PolicyFile,
    PrecisionName,
    RuntimeName,
)
from figleaf.settings import (
    EDL_JOIN,
    EDL_PAD,
    Codec,
    DecisionChoice,
    Format,
    KindChoice,
    Mode,
    Precision,
    Preset,
    Runtime,
    StatusChoice,
)

_ANY = "Repeatable; any one will do."


def status(
    case: CaseFile,
    as_json: AsJson = False,
) -> None:
    """Say whether a case is finished, what it holds, and how each run was made."""
    from figleaf.cli import cases

    raise typer.Exit(cases.with_case(case, lambda opened: cases.status(opened, as_json)))


def review(
    case: CaseFile,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, when run from a terminal.")] = True,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="DIR|NAME", help="For heatmaps, if the scan's model has moved."
        ),
    ] = None,
) -> None:
    """Review a case in your browser. A scan may be running."""
    from figleaf.cli import cases

    raise typer.Exit(
        cases.with_case(case, lambda opened: cases.review(opened, port, browser, models or []))
    )


def export(
    case: CaseFile,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format", case_sensitive=False, help="[default: html or csv by --out, or else jsonl]"
        ),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|DIR",
            help="A folder for edl and vtt. [default: standard output, or beside each film]",
        ),
    ] = None,
    overwrite: Overwrite = False,
    flagged: Annotated[bool, typer.Option("--flagged", help="Only flagged files.")] = False,
    alerts: Annotated[bool, typer.Option("--alerts", help="Only matches of an alert set.")] = False,
    min_severity: Annotated[int | None, typer.Option(min=0, max=4, metavar="N")] = None,
    min_score: Annotated[float | None, typer.Option(min=0, max=1, metavar="X")] = None,
    status: Annotated[
        list[StatusChoice] | None, typer.Option(case_sensitive=False, help=_ANY)
    ] = None,
    kind: Annotated[list[KindChoice] | None, typer.Option(case_sensitive=False, help=_ANY)] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_ANY)] = None,
    decision: Annotated[
        list[DecisionChoice] | None, typer.Option(case_sensitive=False, help=_ANY)
    ] = None,
    under: Annotated[
        str | None, typer.Option(metavar="PATH", help="Only what is in this folder or container.")
    ] = None,
    replaced: Annotated[
        bool, typer.Option("--replaced", help="The old results of files that have changed.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=0, max=1 << 62, metavar="N", help="Only the worst N.")
    ] = None,
    pictures: Annotated[
        bool, typer.Option("--pictures", help="html: a blurred picture of each finding.")
    ] = False,
    unreviewed: Annotated[
        bool, typer.Option("--unreviewed", help="labels: the model's own verdicts too.")
    ] = False,
    glimpses: Annotated[bool, typer.Option(help="edl, vtt: skip glimpses too.")] = True,
    pad: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="edl, vtt: added at each end.")
    ] = EDL_PAD,
    join: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="edl, vtt: merge cuts this close.")
    ] = EDL_JOIN,
) -> None:
    """Write a case's results, worst first and with decisions obeyed. A scan may be running.

    Exit status: 1 if a film's skip list is missing or incomplete, or a picture was left out.
    """
    from figleaf.cases.store.filters import Filter
    from figleaf.cli.cases import with_case
    from figleaf.cli.export import Export, format_for

    chosen = Filter(
        flagged,
        alerts,
        min_severity,
        min_score,
        status or (),
        kind or (),
        label or (),
        decision or (),
        under,
        replaced=replaced,
    )
    form = form or format_for(out)
    job = Export(form, out, overwrite, chosen, limit, pictures, unreviewed, glimpses, pad, join)
    raise typer.Exit(with_case(case, job.run))


def redact(
    source: Annotated[str, typer.Argument(metavar="IN", help="A video or an image.")],
    out: Annotated[str, typer.Argument(metavar="OUT", help="Its extension gives the format.")],
    mode: Annotated[
        Mode,
        typer.Option(
            case_sensitive=False, help="Obscure whole frames or only the objects, or cut."
        ),
    ] = Mode.FRAMES,
    policy: PolicyFile = None,
    case: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Take this case's policy, and obey its decisions."),
    ] = None,
    drop_unread: Annotated[
        bool,
        typer.Option("--drop-unread", help="Accept a damaged input, and cut what cannot be read."),
    ] = False,
    overwrite: Overwrite = False,
    codec: Annotated[
        Codec | None,
        typer.Option(case_sensitive=False, help="[default: h264; hevc past 8 bits; vp9 in WebM]"),
    ] = None,
    crf: Annotated[
        int | None, typer.Option(min=0, max=51, metavar="N", help="Lower is better and larger.")
    ] = None,
    preset: Annotated[
        Preset, typer.Option(case_sensitive=False, help="Slower is smaller.")
    ] = Preset.VERYFAST,
    as_json: AsJson = False,
    models: Models = None,
    alone: Alone = False,
    device: Device = "cpu",
    runtime: RuntimeName = Runtime.AUTO,
    precision: PrecisionName = Precision.AUTO,
) -> None:
    """Copy a video or an image, with all that a look at every frame finds obscured or cut.

    Exit status: 0 if the copy was made, 1 if it could not be, 2 for a wrong call.
    """
    from figleaf.cli.redact import run_redact

    scanning = {
        "model": models,
        "alone": alone,
        "device": device,
        "runtime": runtime,
        "precision": precision,
    }
    writing = {"overwrite": overwrite, "codec": codec, "crf": crf, "preset": preset}
    choices = {"mode": mode, "policy": policy, "case": case, "drop_unread": drop_unread}
    raise typer.Exit(run_redact(source, out, as_json, {**choices, **writing, **scanning}))
