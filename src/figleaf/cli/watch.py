"""`figleaf watch`."""

import json
import os
from contextlib import closing
from typing import Annotated, NoReturn

import typer

from figleaf.cli.console import NOT_CLEAN, UNREAD, ending_on_sigterm, exit_status, say
from figleaf.cli.options import (
    Alone,
    Device,
    FailIfFlagged,
    Models,
    PolicyFile,
    PrecisionName,
    RuntimeName,
    scan_options_in,
)
from figleaf.options import Precision, Runtime


def watch(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE", help="RTSP, RTMP, HTTP or HLS addresses, camera:N, a file, or -."
        ),
    ] = None,
    source_files: Annotated[
        list[str] | None,
        typer.Option(
            "--source-file",
            metavar="FILE",
            help="A file of sources, one a line, to keep passwords off the command line.",
        ),
    ] = None,
    ca_file: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Also trust these PEM certificates: a camera's own, or its CA's."
        ),
    ] = None,
    policy: PolicyFile = None,
    model: Models = None,
    alone: Alone = False,
    retries: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help="Give up on a source after N failed reconnections in a row. [default: never]",
        ),
    ] = None,
    fail_if_flagged: FailIfFlagged = False,
    device: Device = "cpu",
    runtime: RuntimeName = Runtime.AUTO,
    precision: PrecisionName = Precision.AUTO,
    _: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> NoReturn:
    """Scan live video, and write events as JSON Lines.

    Exit status: 0 once every source has ended, 1 if one failed or had a gap, 2 for a usage error.
    """
    from figleaf.processes import quieten_libraries

    options = scan_options_in(locals())

    def print_events() -> int:
        from figleaf.live.watch import watch

        kinds: set[str] = set()
        events = watch(
            sources or [],
            retries=retries,
            source_file=source_files or [],
            ca_file=ca_file,
            **options,
        )
        with closing(events):
            for event in events:
                kinds.add(event.event)
                print(json.dumps(event.model_dump(exclude_none=True)), flush=True)
                if event.event == "error":
                    say(f"figleaf: {event.stream}: {event.reason}")
        status = UNREAD if kinds & {"error", "gap"} else 0
        return NOT_CLEAN if fail_if_flagged and (status or "start" in kinds) else status

    quieten_libraries()
    with ending_on_sigterm():
        os._exit(exit_status(print_events))  # a thread may still be inside a model
