"""Known passwords, which are named by their lines and never shown."""

from dataclasses import dataclass, field
from pathlib import Path

from figleaf.encoding import text_of
from figleaf.errors import SetupError
from figleaf.options import PathName

MOST_PASSWORDS = 10_000
_MOST_BYTES = 4 << 20


@dataclass(frozen=True)
class Password:
    line: int
    """From 1."""
    text: str = field(repr=False)


def read_passwords(path: PathName | None) -> tuple[Password, ...]:
    """One a line. Spaces around a password may be part of it, so it is tried both ways."""
    if path is None:
        return ()
    try:
        if Path(path).exists() and not Path(path).is_file():
            raise SetupError(f"{path} must be a regular file, since each worker reads it")
        with Path(path).open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise SetupError(f"cannot read the passwords in {path}: {error.strerror}") from None
    lines = text_of(data).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if len(data) > _MOST_BYTES or sum(map(bool, lines)) > MOST_PASSWORDS:
        raise SetupError(f"{path} is too large: the limit is {MOST_PASSWORDS:,} passwords in 4 MB")
    first_lines: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        for text in filter(None, (line, line.strip())):
            first_lines.setdefault(text, number)
    if not first_lines:
        raise SetupError(f"{path} holds no password")
    return tuple(Password(number, text) for text, number in first_lines.items())
