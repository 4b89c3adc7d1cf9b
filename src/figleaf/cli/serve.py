"""`figleaf serve`."""

from typing import Annotated

import typer

from figleaf.cli.console import ending_on_sigterm, say
from figleaf.cli.options import (
    Alone,
    Device,
    EffortName,
    Models,
    PasswordFile,
    PrecisionName,
    RuntimeName,
    StallTimeout,
    scan_options_in,
)
from figleaf.options import (
    JOB_MEGABYTES,
    QUEUE,
    SERVICE_PORT,
    STALL_SECONDS,
    Precision,
    Runtime,
    ScanOptions,
    Unjudged,
)


def serve(
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Where to listen. Any but loopback needs --token."),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free port.")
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
        typer.Option(metavar="NAME", help="Another host name that clients use. Repeatable."),
    ] = None,
    policies: Annotated[
        list[str] | None,
        typer.Option(
            "--policy",
            metavar="[NAME=]FILE",
            help="The default policy, or one that a request can name. Repeatable.",
        ),
    ] = None,
    model: Models = None,
    alone: Alone = False,
    effort: EffortName = None,
    passwords: PasswordFile = None,
    unjudged: Annotated[
        Unjudged,
        typer.Option(
            case_sensitive=False, help="How /v1/moderations answers input that it cannot judge."
        ),
    ] = Unjudged.REFUSE,
    state: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="Where jobs and uploads are kept. [default: a folder for each port]"
        ),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Images to scan at once. [default: one per core]"),
    ] = None,
    queue: Annotated[
        int,
        typer.Option(
            min=1, metavar="N", help="The most requests of one kind, or jobs, that may wait."
        ),
    ] = QUEUE,
    job_megabytes: Annotated[
        int, typer.Option(min=1, metavar="N", help="The largest upload for a job.")
    ] = JOB_MEGABYTES,
    device: Device = "cpu",
    runtime: RuntimeName = Runtime.AUTO,
    precision: PrecisionName = Precision.AUTO,
    stall_timeout: StallTimeout = STALL_SECONDS,
) -> int:
    """Serve an HTTP API, with an endpoint in OpenAI's moderation format."""
    from figleaf.processes import quieten_libraries

    quieten_libraries()
    from figleaf.web.api import app
    from figleaf.web.api.config import ServiceConfig

    config = ServiceConfig(
        host=host,
        port=port,
        token=token,
        allowed_hosts=allow_host or [],
        policies=policies or [],
        options=ScanOptions(**scan_options_in(locals())),
        state=state,
        workers=workers,
        queue=queue,
        job_bytes=job_megabytes * 1_000_000,
        stall_seconds=stall_timeout,
        unjudged=unjudged,
    )

    def announce(address: str) -> None:
        print(address, flush=True)
        say("Ready. Only the category sexual is assessed. Ctrl-C stops.")

    try:
        with ending_on_sigterm():
            app.serve(config, announce)
    except KeyboardInterrupt:
        say("Stopped.")
    return 0
