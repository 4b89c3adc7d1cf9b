"""`figleaf review`."""

import sys
from typing import Annotated

import typer

from figleaf.cli.console import open_case, say
from figleaf.cli.options import CaseFile, PasswordFile


def review(
    case: CaseFile,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free port.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, when run from a terminal.")] = True,
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="DIR|NAME", help="For heatmaps, if the scan's model has moved."
        ),
    ] = None,
    passwords: PasswordFile = None,
) -> int:
    """Review a case in your browser, even while it is being scanned."""

    def announce(address: str) -> None:
        print(address, flush=True)
        say("Open this address to review the case. Whoever has it can see the files. Ctrl-C stops.")

    with open_case(case) as opened:
        from figleaf.models.resolve import ModelSet
        from figleaf.web.review.app import serve_review

        try:
            folders = ModelSet.of(models).sources if models else []
            opens_browser = browser and sys.stdout.isatty()
            serve_review(opened.path, port, opens_browser, folders, passwords, announce)
        except KeyboardInterrupt:
            say("Stopped. All decisions are in the case.")
    return 0
