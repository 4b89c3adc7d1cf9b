"""Runs the review page until it is interrupted."""

import html
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import uvicorn

from figleaf.cases.store.desk import Desk
from figleaf.errors import SetupError
from figleaf.previews.pool import Previews
from figleaf.service.review.guard import Guard
from figleaf.service.review.routes import build_app


def serve_review(
    case: str, port: int, opens_browser: bool, announce: Callable[[str], None]
) -> None:
    with ExitStack() as stack:
        stack.enter_context(Desk(case))  # while it is open, SQLite keeps its side files
        try:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", port)))
        except OSError as error:
            raise SetupError(f"cannot listen on port {port}: {error.strerror}") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port, token = listener.getsockname()[1], secrets.token_urlsafe(32)
        previews = stack.enter_context(Previews())
        app = Guard(build_app(case, previews), token, port)
        config = uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,  # it would hold the token
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        announce(address := f"http://127.0.0.1:{port}/?token={token}")
        if opens_browser:
            _open_browser(address, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        previews.warm_up()
        uvicorn.Server(config).run([listener])


def _open_browser(address: str, private_folder: Path) -> None:
    """By way of a file, since every user of the machine can read a browser's command line."""
    page = private_folder / "open.html"
    page.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(address)}">')
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
