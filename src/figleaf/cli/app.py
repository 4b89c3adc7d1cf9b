"""The commands and their options. Each imports its work only when it is called."""

from typing import Annotated

import typer

from figleaf.settings import STALL_SECONDS, Effort, Precision, Runtime
from figleaf.version import __version__

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"figleaf {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find sexually explicit content, locate it and rank it by severity, on your own machine."""


@app.command()
def scan(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files and folders.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Write one result a line, as each finishes.")
    ] = False,
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="A TOML file that says what counts.")
    ] = None,
    effort: Annotated[
        Effort | None,
        typer.Option(
            case_sensitive=False, help="How closely to look at video. [default: standard]"
        ),
    ] = None,
    fps: Annotated[
        str | None,
        typer.Option(
            metavar="N|all", help="Scan thoroughly, at this rate in place of 12 a second."
        ),
    ] = None,
    fail_if_flagged: Annotated[
        bool, typer.Option("--fail-if-flagged", help="Exit with 3 unless every input is clean.")
    ] = False,
    workers: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Files to scan at once. [default: one a core]"),
    ] = None,
    device: Annotated[
        str, typer.Option(metavar="cpu|cuda[:N]", help="Where to run the model.")
    ] = "cpu",
    runtime: Annotated[
        Runtime, typer.Option(help="auto takes OpenVINO on a CPU, where it is installed.")
    ] = Runtime.AUTO,
    precision: Annotated[
        Precision, typer.Option(help="auto takes 16-bit numbers where the CPU is faster with them.")
    ] = Precision.AUTO,
    stall_timeout: Annotated[
        float,
        typer.Option(
            min=1, metavar="SECONDS", help="Give up on a file after this long without progress."
        ),
    ] = STALL_SECONDS,
) -> None:
    """Scan videos, images and folders, and rank what is found.

    Exit status: 0 if every input was read or skipped, 1 if one was not, 2 for a wrong call.
    """
    from figleaf.cli.scan import run_scan

    settings = {
        "effort": effort,
        "fps": fps,
        "device": device,
        "runtime": runtime,
        "precision": precision,
    }
    raise typer.Exit(
        run_scan(paths, policy, settings, workers, stall_timeout, as_json, fail_if_flagged)
    )
