"""What kind of source an address names, and how to show it without its secrets."""

import re
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple, Self

from figleaf.errors import SetupError

_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https")
_SCHEME = re.compile(r"([a-zA-Z][\w+.-]*)://")
_CAMERA = re.compile(r"(?:camera:|/dev/video)?(\d{1,3})")
_PASSWORD_IN_PATH = re.compile(
    r"((?:pass|pwd|token|secret|key)\w*[=:]).*", re.IGNORECASE | re.DOTALL
)


class Origin(Enum):
    NETWORK = auto()
    CAMERA = auto()
    STANDARD_INPUT = auto()
    FILE = auto()


class StreamAddress(NamedTuple):
    origin: Origin
    target: str
    shown: str

    @classmethod
    def of(cls, written: str) -> Self:
        if written == "-":
            return cls(Origin.STANDARD_INPUT, written, written)
        if camera := _CAMERA.fullmatch(written):
            return cls(Origin.CAMERA, camera[1], written)
        if (scheme := _SCHEME.match(written)) is None:
            return cls(
                Origin.FILE,
                written,
                _masked(written) if "@" in written and ":" in written else written,
            )
        rest = written[scheme.end() :]
        if scheme[1].lower() not in _SCHEMES:
            raise SetupError(
                f"{scheme[0]} cannot be watched: use {', '.join(_SCHEMES)}, camera:N or -"
            )
        return cls(Origin.NETWORK, scheme[0].lower() + rest, scheme[0] + _masked(rest))

    def __repr__(self) -> str:
        return self.shown


def read_addresses(path: str) -> list[StreamAddress]:
    """One a line. Each is shown as FILE:LINE, since any part of it may be the secret."""
    try:
        lines = Path(path).read_text("utf-8-sig").split("\n")
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8 text") from None
    addresses = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            try:
                addresses.append(StreamAddress.of(line)._replace(shown=f"{path}:{number}"))
            except SetupError as error:
                raise SetupError(f"{path}:{number}: {error}") from None
    if not addresses:
        raise SetupError(f"{path} names no source")
    return addresses


def _masked(rest: str) -> str:
    """Up to the last @, since people do not escape their passwords; and any query."""
    login, at, place = rest.rpartition("@")
    if "?" in login or _PASSWORD_IN_PATH.search(login.partition("/")[2]):
        return "***"  # that @ may be inside a secret that goes on after it
    path, question, _ = place.partition("?")
    return "***@" * bool(at) + _PASSWORD_IN_PATH.sub(r"\1***", path) + "?***" * bool(question)
