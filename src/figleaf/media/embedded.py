"""Tells whether a file holds others, without judging them. A copy takes none of them along."""

from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Member, path_part
from figleaf.media.containers.registry import container_in

_FONT_STARTS = (b"\0\1\0\0", b"OTTO", b"true", b"ttcf", b"wOFF", b"wOF2")
_MOST_NAMES = 3
_LARGEST_FONT = 64 << 20


def named_members(file: BinaryIO, name: str) -> str | None:
    """The first few, for a message. Plain fonts show nothing, so they do not count."""
    names: list[str] = []
    try:
        for member in _members(file, name):
            if is_font_member(member):
                continue
            if len(names) == _MOST_NAMES:
                return f"{', '.join(names)} and more"
            names.append(path_part(member.name))
    except Exception:  # whatever stops a reader, the rest is there all the same
        names.append("data that cannot be read")
    return ", ".join(names) or None


def holds_files(data: bytes) -> bool:
    """For what a copy takes along without decoding it, such as a colour profile."""
    try:
        return any(_members(BytesIO(data), ""))
    except Exception:
        return True


def is_plain_font(data: bytes) -> bool:
    return data.startswith(_FONT_STARTS) and len(data) < _LARGEST_FONT and not holds_files(data)


def _members(file: BinaryIO, name: str) -> Iterator[Member]:
    """Each is closed when the next is asked for."""
    if container := container_in(holder := Holder(file, name)):
        for member in container.members(ExpansionBudget(holder.size, lambda _: None)):
            try:
                yield member
            finally:
                if not isinstance(member.content, Exception):
                    member.content.close()


def is_font_member(member: Member) -> bool:
    if isinstance(file := member.content, Exception):
        return False
    file.seek(0)
    head = file.read(4)
    return head in _FONT_STARTS and is_plain_font(head + file.read(_LARGEST_FONT))
