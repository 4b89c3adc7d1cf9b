"""The commands that judge files, streams and rows, and their options."""

from typing import Annotated

import typer

from figleaf.cli.commands.options import (
    Alone,
    Device,
    EffortName,
    FailIfFlagged,
    Models,
    PolicyFile,
    PrecisionName,
    RuntimeName,
    StallTimeout,
)
from figleaf.settings import (
    DEPTH,
    JOB_MEGABYTES,
    KNOWN_CATEGORIES,
    MOST_DEPTH,
    QUEUE,
    SERVICE_PORT,
    STALL_SECONDS,
    Precision,
    Runtime,
)


def scan(
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Files and folders.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Write one result a line, as each finishes.")
    ] = False,
    policy: PolicyFile = None,
    models: Models = None,
    alone: Alone = False,
    effort: EffortName = None,
    fps: Annotated[
        str | None,
        typer.Option(
            metavar="N|all", help="Scan thoroughly, at this rate in place of 12 a second."
        ),
    ] = None,
    fail_if_flagged: FailIfFlagged = False,
    case: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Keep the results here, and carry on from what it holds."
        ),
    ] = None,
    alert_hashes: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Rank the files in this hash set first. Repeatable."),
    ] = None,
    ignore_hashes: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Skip the files in this hash set. Repeatable."),
    ] = None,
    known_categories: Annotated[
        str,
        typer.Option(
            metavar="N,N", help="The Project VIC categories that are ignored, and never alerts."
        ),
    ] = ",".join(KNOWN_CATEGORIES),
    depth: Annotated[
        int,
        typer.Option(
            min=0, max=MOST_DEPTH, metavar="N", help="Levels of archives and documents to open."
        ),
    ] = DEPTH,
    ray: Annotated[
        str | None, typer.Option(metavar="HOST:PORT|auto", help="Scan on this Ray cluster.")
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Files to scan at once. [default: one a core]"),
    ] = None,
    device: Device = "cpu",
    runtime: RuntimeName = Runtime.AUTO,
    precision: PrecisionName = Precision.AUTO,
    stall_timeout: StallTimeout = STALL_SECONDS,
) -> None:
    """Scan videos, images, text, documents, archives and folders, and rank what is found.

    Exit status: 0 if every input was read or skipped, 1 if one was not, 2 for a wrong call.
    """
    from figleaf.cases.triage import Triage
    from figleaf.cli.scan import run_scan

    settings = {
        "policy": policy,
        "model": models,
        "alone": alone,
        "depth": depth,
        "effort": effort,
        "fps": fps,
        "device": device,
        "runtime": runtime,
        "precision": precision,
    }
    known = known_categories.replace(",", " ").split()
    triage = Triage(
        paths,
        settings,
        case,
        alert_hashes or (),
        ignore_hashes or (),
        known,
        workers,
        ray,
        stall_timeout,
    )
    raise typer.Exit(run_scan(triage, as_json, fail_if_flagged))


def watch(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE", help="RTSP, RTMP, HTTP or HLS addresses, camera:N, a file, or -."
        ),
    ],
    policy: PolicyFile = None,
    models: Models = None,
    alone: Alone = False,
    retries: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="N", help="Give a source up after so many in a row. [default: never]"
        ),
    ] = None,
    fail_if_flagged: FailIfFlagged = False,
    device: Device = "cpu",
    runtime: RuntimeName = Runtime.AUTO,
    precision: PrecisionName = Precision.AUTO,
    _: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """Judge live video, and write one JSON event a line.

    Exit status: 0 once every source has ended, 1 if one failed or had a gap, 2 for a wrong call.
    """
    from figleaf.cli.watch import run_watch

    settings = {"policy": policy, "model": models, "alone": alone, "retries": retries}
    run_watch(
        sources,
        {**settings, "device": device, "runtime": runtime, "precision": precision},
        fail_if_flagged,
    )


def text(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="CSV, TSV or JSON Lines; - for standard input.")
    ],
    column: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The column that holds the text. [default: text; each line of - or a .txt file]",
        ),
    ] = None,
    id_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="A column to copy into each result.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Write one result a line, in the input's order.")
    ] = False,
    policy: PolicyFile = None,
    models: Models = None,
    fail_if_flagged: FailIfFlagged = False,
) -> None:
    """Judge each row of a table, or each line of standard input.

    Exit status: 0 if every row was read or skipped, 1 if one was not, 2 for a wrong call.
    """
    from figleaf.cli.text import run_text

    raise typer.Exit(
        run_text(file, column, id_column, policy, models or [], as_json, fail_if_flagged)
    )


def serve(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")
    ] = SERVICE_PORT,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="FIGLEAF_TOKEN",
            metavar="SECRET",
            help="The bearer token. Set FIGLEAF_TOKEN instead to hide it from other users.",
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Another name that callers use for it. Repeatable."),
    ] = None,
    policies: Annotated[
        list[str] | None,
        typer.Option(
            "--policy",
            metavar="[NAME=]FILE",
            help="The default policy, or one that a request can name. Repeatable.",
        ),
    ] = None,
    models: Models = None,
    alone: Alone = False,
    effort: EffortName = None,
    state: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Where jobs and uploads are kept. [default: by port]"),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Images to judge at once. [default: one a core]"),
    ] = None,
    queue: Annotated[
        int, typer.Option(min=1, metavar="N", help="Requests of one kind, or jobs, that may wait.")
    ] = QUEUE,
    job_megabytes: Annotated[
        int, typer.Option(min=1, metavar="N", help="The largest upload for a job.")
    ] = JOB_MEGABYTES,
    device: Device = "cpu",
    runtime: RuntimeName = Runtime.AUTO,
    precision: PrecisionName = Precision.AUTO,
    stall_timeout: StallTimeout = STALL_SECONDS,
) -> None:
    """Judge over HTTP, in figleaf's own format and in that of OpenAI's moderations."""
    from figleaf.cli.serve import run_service
    from figleaf.service.moderation.setup import Setup

    settings = {"model": models, "alone": alone, "effort": effort}
    setup = Setup(
        host=host,
        port=port,
        token=token,
        allowed_hosts=allow_host or [],
        policies=policies or [],
        settings={**settings, "device": device, "runtime": runtime, "precision": precision},
        state=state,
        workers=workers,
        queue=queue,
        job_bytes=job_megabytes * 1_000_000,
        stall_seconds=stall_timeout,
    )
    raise typer.Exit(run_service(setup))
