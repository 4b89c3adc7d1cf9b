"""Keeps other web pages and other users of the machine out, and keeps the browser from storing."""

import hmac

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from figleaf.web.common import SAFE_HEADERS

_MOST_BODY_BYTES = 1 << 20


class ReviewGuard:
    """The token is never a cookie, which the browser would hand to every port of this machine."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFE_HEADERS)
            await send(message)

        refusal = self._refusal(Request(scope))
        answer = self._app if refusal is None else PlainTextResponse(refusal[1], refusal[0])
        await answer(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, path = request.headers, request.scope["path"]
        if (host := headers.get("host")) not in self._hosts:
            return 403, "This page answers only to its loopback address."
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        is_opening = path == "/" and headers.get("sec-fetch-mode") == "navigate"
        if headers.get("origin", f"http://{host}") != f"http://{host}" or (
            is_foreign and not is_opening
        ):
            return 403, "Requests from other pages are refused."
        is_reading = request.method in ("GET", "HEAD")
        if is_reading and path.startswith(
            "/static/"
        ):  # the page's own code, and nothing of the case
            return None
        given = headers.get("x-token") or (
            request.query_params.get("token", "") if is_reading else ""
        )
        if not hmac.compare_digest(given.encode(), self._token):
            return 403, "Open the whole address that figleaf review printed, with its token."
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not length.isdigit() or int(length) > _MOST_BODY_BYTES:
            return 413, f"A request must state its length, of at most {_MOST_BODY_BYTES:,} bytes."
        return None
