"""What the system's libarchive reads: CAB, and RAR where there is no UnRAR library."""

import logging
import struct
from datetime import datetime
from importlib import import_module
from typing import Any

from figleaf.media.archives.decoders import BLOCK_BYTES, Chunks
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import (
    ExpansionBudget,
    Member,
    Members,
    device,
    link,
    unpack,
)
from figleaf.media.errors import NotMedia, Unreadable

_PACKAGE = "libarchive13 on Debian and Ubuntu, libarchive elsewhere"
_CAB_HEADER_BYTES, _HAS_PREVIOUS, _HAS_NEXT, _HAS_RESERVE = 36, 0x1, 0x2, 0x4
_QUIET = logging.NullHandler()


def libarchive_members(holder: Holder, budget: ExpansionBudget, format_name: str) -> Members:
    try:
        library = import_module("libarchive")
    except (ImportError, OSError, AttributeError, TypeError):  # as each system's loader fails
        raise NotMedia(f"reading it needs the system's libarchive ({_PACKAGE})") from None
    logging.getLogger("libarchive").addHandler(_QUIET)
    file = holder.shared.window(0, holder.size)
    try:
        with library.stream_reader(file, format_name, "none", BLOCK_BYTES) as archive:
            for entry in archive:
                budget.spend()
                if entry.isdir:
                    continue
                member = _member(entry, budget, is_utc=format_name == "rar5")
                fault = member.damage or member.content
                yield member
                # The library can crash if it is asked to go on after a fault.
                if isinstance(fault, NotMedia) and not (entry.issym or entry.islnk or entry.isdev):
                    raise fault
                if isinstance(fault, str | Unreadable):
                    raise Unreadable("the archive is damaged, and may have held more", "other")
    except (Unreadable, NotMedia):
        raise
    except Exception as error:
        why = _message(error)
        raise _lacking(why) or Unreadable(f"the archive is damaged: {why}", "other") from None


def _member(entry: Any, budget: ExpansionBudget, is_utc: bool) -> Member:
    """Every file is read, since the library would decompress one that it skips, unmetered."""
    name = entry.pathname or "content"
    name = name.decode("cp437") if isinstance(name, bytes) else name
    if entry.issym or entry.islnk:
        return Member(name, link())
    if entry.isdev:
        return Member(name, device())

    def blocks() -> Any:
        try:
            yield from entry.get_blocks(BLOCK_BYTES)
        except Exception as error:
            raise ValueError(_message(error)) from None

    # It takes the writer's wall clock for local time.
    modified = entry.mtime if is_utc else entry.mtime and datetime.fromtimestamp(entry.mtime)
    member = unpack(name, Chunks(blocks()), budget.spend)
    if isinstance(member.content, Unreadable):
        member.content = _lacking(str(member.content)) or member.content
    member.modified = modified or None
    return member


def _message(error: Exception) -> str:
    """Without the address in memory that the library adds."""
    message = getattr(error, "msg", str(error)) or "it cannot be decompressed"
    return message.decode(errors="replace") if isinstance(message, bytes) else str(message)


def _lacking(fault: str) -> NotMedia | None:
    if "ncrypt" in fault:
        return NotMedia("encrypted, and passwords need the package unrar2-cffi", "encrypted")
    if "solid archive support unavailable" in fault:
        return NotMedia("a solid RAR 4 archive, which needs the package unrar2-cffi")
    return None


def cab_members(holder: Holder, budget: ExpansionBudget) -> Members:
    yield from libarchive_members(holder, budget, "cab")
    folders, flags = struct.unpack_from("<H2xH", holder.head, 26)
    if flags & (_HAS_PREVIOUS | _HAS_NEXT):
        raise Unreadable("one of a set of cabinets: files that span them are not read", "other")
    position, folder_reserve, block_reserve = _CAB_HEADER_BYTES, 0, 0
    if flags & _HAS_RESERVE:
        reserve, folder_reserve, block_reserve = struct.unpack("<HBB", holder.read(position, 4))
        position += 4 + reserve
    for number in range(folders):
        record = holder.read(position + number * (8 + folder_reserve), 6).ljust(6, b"\0")
        start, count = struct.unpack("<IH", record)
        budget.spend(256 * count)
        end = start
        for _ in range(count):
            end += 8 + block_reserve + int.from_bytes(holder.read(end + 4, 2), "little")
        holder.covered.add(start, end)
