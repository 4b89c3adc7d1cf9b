"""Runs the review page until it is interrupted."""

import html
import secrets
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from figleaf.case.review_queue import ReviewQueue
from figleaf.fileio import writing_temporary
from figleaf.previews.pool import Previews
from figleaf.web.common import listen, run
from figleaf.web.review.auth import ReviewGuard
from figleaf.web.review.routes import build_app


def serve_review(
    case: str,
    port: int,
    opens_browser: bool,
    models: list[str],
    passwords: str | None,
    announce: Callable[[str], None],
) -> None:
    with ExitStack() as stack:
        stack.enter_context(ReviewQueue(case))  # while it is open, SQLite keeps its side files
        listener = stack.enter_context(listen("127.0.0.1", port))
        port, token = listener.getsockname()[1], secrets.token_urlsafe(32)
        previews = stack.enter_context(Previews(passwords))
        app = ReviewGuard(build_app(case, previews, models), token, port)
        previews.warm_up()  # first: a stop in the middle of it would leave a child's traceback
        announce(address := f"http://127.0.0.1:{port}/?token={token}")
        if opens_browser:
            with writing_temporary() as parent:
                folder = stack.enter_context(tempfile.TemporaryDirectory(dir=parent))
                _open_browser(address, Path(folder))
        run(app, listener, grace_seconds=1)


def _open_browser(address: str, private_folder: Path) -> None:
    """By way of a file, since every user of the machine can read a browser's command line."""
    page = private_folder / "open.html"
    page.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(address)}">')
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
