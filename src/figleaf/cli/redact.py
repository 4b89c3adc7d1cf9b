"""`figleaf redact`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from figleaf.cli.console import say, with_progress
from figleaf.cli.options import (
    Alone,
    AsJson,
    Device,
    Models,
    Overwrite,
    PolicyFile,
    PrecisionName,
    RuntimeName,
    scan_options_in,
)
from figleaf.options import Codec, Mode, Precision, Preset, Runtime
from figleaf.outputs.formatting import counted

if TYPE_CHECKING:
    from figleaf.results import Redaction

_MOST_SPANS = 20


def redact(
    source: Annotated[str, typer.Argument(metavar="IN", help="A video or an image.")],
    out: Annotated[str, typer.Argument(metavar="OUT", help="Its extension gives the format.")],
    mode: Annotated[
        Mode,
        typer.Option(
            case_sensitive=False,
            help="Obscure whole frames, obscure only the detected boxes, or cut the scenes out.",
        ),
    ] = Mode.FRAMES,
    policy: PolicyFile = None,
    case: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Use this case's policy and review decisions."),
    ] = None,
    drop_unread: Annotated[
        bool,
        typer.Option("--drop-unread", help="Leave out what cannot be read or judged."),
    ] = False,
    overwrite: Overwrite = False,
    codec: Annotated[
        Codec | None,
        typer.Option(case_sensitive=False, help="[default: h264; hevc above 8 bits; vp9 in WebM]"),
    ] = None,
    crf: Annotated[
        int | None,
        typer.Option(
            min=0, max=51, metavar="N", help="Quality: lower gives a better, larger file."
        ),
    ] = None,
    preset: Annotated[
        Preset,
        typer.Option(case_sensitive=False, help="Encoding speed: slower gives a smaller file."),
    ] = Preset.VERYFAST,
    as_json: AsJson = False,
    model: Models = None,
    alone: Alone = False,
    device: Device = "cpu",
    runtime: RuntimeName = Runtime.AUTO,
    precision: PrecisionName = Precision.AUTO,
) -> int:
    """Copy a video or an image with its explicit content obscured or cut.

    Every frame is scored, so it takes longer than a scan.

    Exit status: 0 if the copy was made, 1 if it could not be, 2 for a usage error.
    """
    with with_progress("Interrupted: no copy was made.") as step:
        from figleaf import api

        done = api.redact(
            source,
            out,
            mode,
            case=case,
            drop_unread=drop_unread,
            overwrite=overwrite,
            codec=codec,
            crf=crf,
            preset=preset,
            on_step=step,
            **scan_options_in(locals()),
        )
    if as_json:
        print(json.dumps(done.model_dump()))
    _describe(done)
    return 0


def _describe(done: "Redaction") -> None:
    what = counted(done.frames, "frame" if done.frames > 1 else "image")
    if done.frames_obscured:
        what = f"{done.frames_obscured:,} of {what} obscured"
    elif not (done.cut or done.cues_removed):
        what = f"nothing was found to hide{' in what was kept' * bool(done.left_out)}"
    say(f"Wrote {done.out}: {what}.")
    for title, spans in (("Obscured", done.obscured), ("Cut", done.cut)):
        if spans:
            times = [f"{span.start:.2f}-{span.end:.2f} s" for span in spans[:_MOST_SPANS]]
            more = f" and {len(spans) - _MOST_SPANS:,} more" * (len(spans) > _MOST_SPANS)
            say(f"{title}: {', '.join(times)}{more}.")
    if done.cues_removed:
        say(f"Removed {counted(done.cues_removed, 'flagged subtitle')}.")
    if done.converted:
        say(f"Converted without loss: {', '.join(done.converted)}.")
    if done.left_out:
        say(f"Left out: {', '.join(dict.fromkeys(done.left_out))}.")
    say(f"Not assessed: {', '.join([*done.not_assessed, *['sound'] * (done.frames > 1)])}.")
