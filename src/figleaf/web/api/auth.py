"""Lets in only the callers that were meant, and times each request."""

import hmac
import ipaddress
import socket
import time
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from figleaf.errors import SetupError
from figleaf.web.api.config import ServiceConfig
from figleaf.web.api.errors import ApiError
from figleaf.web.api.metrics import Metrics
from figleaf.web.common import SAFE_HEADERS

_HEADERS = [(name.lower().encode(), value.encode()) for name, value in SAFE_HEADERS.items()]
_PUBLIC = ("/", "/healthz", "/openapi.json")


def check_exposure(config: ServiceConfig) -> None:
    if config.token is not None and not (
        config.token.isascii() and config.token.split() == [config.token]
    ):
        raise SetupError("the token must be in ASCII, without spaces, and not empty")
    if config.token is None and not _is_loopback(config.host):
        raise SetupError(f"other machines can reach {config.host!r}: set FIGLEAF_TOKEN first")


class ApiGuard:
    def __init__(self, app: ASGIApp, config: ServiceConfig, metrics: Metrics) -> None:
        self._app, self._metrics, self._token = app, metrics, config.token
        self._is_exposed = not _is_loopback(config.host)
        own = [config.host, *config.allowed_hosts, *[socket.gethostname()] * self._is_exposed]
        self._names = {"localhost", "127.0.0.1", "::1", *(_name_in(it) or it for it in own)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
                route = getattr(scope.get("route"), "path", "other")
                self._metrics.note(route, message["status"], time.perf_counter() - began)
            await send(message)

        began, refusal = time.perf_counter(), self._refusal(scope)
        await (self._app if refusal is None else refusal.response())(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> ApiError | None:
        headers, path = Headers(scope=scope), scope["path"]
        name = _name_in(host := headers.get("host", ""))
        # A page can point a name of its own at this machine, but not an address.
        if name not in self._names and not (self._is_exposed and _address(name)):
            message = "The Host is not one of this service's names; --allow-host adds one."
            return ApiError(403, "unknown_host", message)
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return ApiError(403, "foreign_origin", "Requests from other pages are refused.")
        if self._token is None or path in _PUBLIC or path.startswith("/static/"):
            return None
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(
            given.strip().encode(), self._token.encode()
        ):
            return None
        return ApiError(401, "invalid_api_key", "Send the token as 'Authorization: Bearer TOKEN'.")


def _name_in(host: str) -> str | None:
    with suppress(ValueError):
        return None if "@" in host else urlsplit(f"//{host}").hostname
    return None


def _address(name: str | None) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(name or "")
    return None


def _is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)
