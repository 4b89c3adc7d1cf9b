"""`figleaf explain`."""

import json
from typing import Annotated

import typer

from figleaf.cli.console import UNREAD, say, with_progress
from figleaf.cli.options import (
    AsJson,
    Device,
    Models,
    Overwrite,
    PasswordFile,
    PolicyFile,
    PrecisionName,
    RuntimeName,
    scan_options_in,
)
from figleaf.errors import SetupError
from figleaf.options import Precision, Runtime
from figleaf.outputs.formatting import printable


def explain(
    file: Annotated[str, typer.Argument(metavar="FILE", help="An image or a video.")],
    out: Annotated[
        str | None,
        typer.Option(metavar="IMAGE", help="Write the heatmap here: a .png, .jpg or .webp."),
    ] = None,
    time: Annotated[
        str | None,
        typer.Option(
            metavar="SECONDS|M:SS",
            help="The frame to explain. [default: that of the worst finding]",
        ),
    ] = None,
    track: Annotated[
        int, typer.Option(min=0, metavar="N", help="The video track that --time is in, from 0.")
    ] = 0,
    page: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Which of the file's images, from 0.")
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The label to explain. [default: the worst under the policy]"
        ),
    ] = None,
    blur: Annotated[bool, typer.Option(help="Blur the image under the heatmap.")] = True,
    model: Models = None,
    policy: PolicyFile = None,
    passwords: PasswordFile = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    device: Device = "cpu",
    runtime: RuntimeName = Runtime.AUTO,
    precision: PrecisionName = Precision.AUTO,
) -> int:
    """Show which part of an image or frame caused its score, as an occlusion heatmap.

    Exit status: 1 if the file cannot be read in full, 2 for a usage error.
    """
    from figleaf.evaluation.cells import read_time
    from figleaf.heatmaps.explain import explain

    try:
        seconds = read_time(time)
    except ValueError:
        raise SetupError(f"--time must be seconds or m:ss, not {time!r}") from None
    with with_progress("Interrupted.") as step:
        found = explain(
            file,
            out,
            time=seconds,
            track=track,
            page=page,
            label=label,
            blur=blur,
            overwrite=overwrite,
            on_step=step,
            **scan_options_in(locals()),
        )
    if as_json:
        print(json.dumps(found))
    else:
        when = "" if found["time"] is None else f" at {found['time']:.2f} s"
        print(
            printable(
                "{label} scores {score:.2f}".format_map(found)
                + when
                + " with {source}; its threshold is {threshold:.2f}.".format_map(found)
            )
        )
        print(
            "What matters most is at x {}, y {}.".format(*found["peak"])
            + " One patch takes the score down to {covered_score:.2f}.".format_map(found)
            if found["peak"]
            else "No part of the image raises that score."
        )
    if out is not None:
        say(f"Wrote {out}.")
    if found["holds"]:
        say(f"This leaves out the files inside it ({found['holds']}): explain one as {file}!/NAME.")
    if found["damage"]:
        say(f"figleaf: {file}: {found['damage']}")
    return UNREAD if found["damage"] else 0
