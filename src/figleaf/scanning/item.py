"""A file on its way through a scan: its size, times and hashes, and whether it has changed."""

import hashlib
import inspect
import io
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import PurePath
from typing import Any, BinaryIO, Self

import filetype

from figleaf.fileio import is_link, open_regular, stamp_beside, status_of, suffix_of
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, MailHeaders, Member, Role
from figleaf.media.containers.registry import Container, container_in
from figleaf.media.contents import Contents, Progress
from figleaf.media.errors import NotMedia, Unreadable, describe
from figleaf.media.file_objects import whole_file
from figleaf.media.picture import Picture
from figleaf.media.reader import file_type_of, open_file
from figleaf.media.text.passages import on_pages
from figleaf.media.video.joined import first_recording
from figleaf.options import SIGNATURE_BYTES
from figleaf.passwords import Password
from figleaf.results import Mail, Result, Status
from figleaf.scanning.hooks import CHANGED, Digests, Listing

NO_FACTS = dict.fromkeys(("size", "modified", "accessed", "changed", "md5", "sha1", "sha256"))
_BLOCK_BYTES = 1 << 18
_FONTS = ("eot", "fntdata", "odttf", "otf", "ttf", "woff", "woff2")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def digest(file: BinaryIO, progress: Progress) -> tuple[int, Digests]:
    """Its size and hashes, from one pass."""
    file.seek(0)
    hashes = [hashlib.new(name, usedforsecurity=False) for name in Digests._fields]
    while block := file.read(_BLOCK_BYTES):
        for each in hashes:
            each.update(block)
        progress(0.0)
    return file.tell(), Digests(*(each.hexdigest() for each in hashes))


def times_of(info: os.stat_result) -> dict[str, str | None]:
    # Windows may give the time of creation in place of the time of change, and in 3.11 it does.
    is_creation = hasattr(info, "st_file_attributes") and info.st_ctime_ns == getattr(
        info, "st_birthtime_ns", info.st_ctime_ns
    )
    return {
        "modified": iso_time(info.st_mtime),
        "accessed": iso_time(info.st_atime),
        "changed": None if is_creation else iso_time(info.st_ctime),
    }


def iso_time(time: float | datetime | None) -> str | None:
    """In UTC, from seconds since 1970. A `datetime` without a zone stays without one."""
    try:
        if isinstance(time, datetime):
            return (time.astimezone(UTC) if time.tzinfo else time).isoformat()
        return None if time is None else (_EPOCH + timedelta(seconds=time)).isoformat()
    except (OverflowError, ValueError):  # damaged file systems hold any number
        return None


class ChangeCheck:
    """Asks both the open file and its path, since a rename can put another file at the path."""

    def __init__(self) -> None:
        self._before: list[tuple[Callable[[], os.stat_result], os.stat_result]] = []

    def add_path(self, location: str) -> None:
        self._add(partial(status_of, location, follow=True))

    def add_descriptor(self, descriptor: int) -> os.stat_result:
        return self._add(partial(os.fstat, descriptor))

    def _add(self, ask: Callable[[], os.stat_result]) -> os.stat_result:
        self._before.append((ask, info := ask()))
        return info

    def has_changed(self) -> bool:
        try:
            return any(_state(ask()) != _state(before) for ask, before in self._before)
        except OSError:
            return True


def _state(info: os.stat_result) -> tuple[int, ...]:
    return info.st_dev, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


@dataclass
class Item:
    path: str | None
    member: Member
    on_disk: os.stat_result | None = None
    depth: int = 0
    budget: ExpansionBudget | None = None
    origin: int = 0
    container: Container | None = None
    content: bytes | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    listing: Listing = field(default_factory=lambda: Listing([], None))
    change_check: ChangeCheck | None = None
    """Of the file on disk that it is, or is inside."""
    owned_container: "Item | None" = None
    """Stays open for as long as this does, which may be read from it in place."""
    location: str | None = None
    """Of a file on disk that goes by its own name."""
    beside: dict[str, str] = field(default_factory=dict)
    """The stamps of the other files in its folder that its reader has looked for."""

    @classmethod
    def at(
        cls, path: str, location: str, problem: tuple[Status, str, str | None] | None = None
    ) -> Self:
        """`problem` says why it is not to be opened, and what type of thing it is."""
        if problem is not None:
            status, reason, file_type = problem
            fault = NotMedia(reason) if status == "skipped" else Unreadable(reason, "other")
            return cls(
                path, Member(path, fault), facts={"file_type": file_type} if file_type else {}
            )
        try:
            (check := ChangeCheck()).add_path(location)
            if (file := open_regular(location)) is None:
                return cls(path, Member(path, NotMedia("not a regular file", "pipe or device")))
            on_disk = check.add_descriptor(file.fileno())
            item = cls(path, Member(path, file), on_disk, change_check=check)
            item.location = location if PurePath(path).name == PurePath(location).name else None
            return item
        except (OSError, ValueError) as error:
            return cls(
                path, Member(path, Unreadable(f"cannot be read: {describe(error)}", "other"))
            )

    @classmethod
    @contextmanager
    def borrowing(cls, file: Any, name: str | None, progress: Progress) -> Iterator[Self]:
        """A caller's open file, which stays open."""
        if name is None and isinstance(own := getattr(file, "name", None), str | os.PathLike):
            name = os.fsdecode(own)
        if inspect.iscoroutinefunction(file.read):
            raise TypeError("scan cannot await a file; pass the bytes of `await file.read()`")
        check = ChangeCheck()
        with suppress(AttributeError, OSError, ValueError):  # many have no descriptor
            if isinstance(file, io.FileIO | io.BufferedIOBase):
                file.flush()
                if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    check.add_descriptor(file.fileno())
        with ExitStack() as stack:
            content: BinaryIO | Unreadable
            try:
                if isinstance(file, io.TextIOBase) or isinstance(file.read(0), str):
                    raise TypeError("scan takes a file that is open in binary mode ('rb')")
                content = stack.enter_context(whole_file(file, lambda: progress(0.0)))
            except TypeError:
                raise
            except Exception as error:  # a download or a decompressor raises errors of its own
                content = Unreadable(f"cannot be read: {describe(error)}", "other")
            yield cls(name, Member(name or "", content), change_check=check)

    @property
    def file(self) -> BinaryIO | None:
        return None if isinstance(self.member.content, Exception) else self.member.content

    @property
    def suffix(self) -> str:
        return suffix_of(self.member.name)

    @property
    def has_own_content(self) -> bool:
        return self.container is None or self.container.has_own_content

    def opened(self) -> BinaryIO:
        """Raises whatever keeps it from being read."""
        if isinstance(self.member.content, Exception):
            raise self.member.content
        return self.member.content

    def find_container(self, passwords: Sequence[Password]) -> Container | None:
        return container_in(Holder(self.opened(), self.member.name, passwords, self._open_beside))

    def _open_beside(self, name: str) -> BinaryIO | None:
        if self.location is None or self.change_check is None or PurePath(name).name != name:
            return None
        self.beside[name] = stamp_beside(self.location, name)
        with suppress(OSError, ValueError):
            if not is_link(status_of(other := str(PurePath(self.location).with_name(name)))):
                self.change_check.add_path(other)
                return open_regular(other)
        return None

    def contents(self, progress: Progress = lambda _: None) -> Contents:
        file = self.opened() if self.container is None else first_recording(self.container.holder)
        contents = open_file(file, self.suffix, progress)
        if starts := self.member.page_starts:
            contents.text_tracks = [
                it._replace(spans=on_pages(it.spans, starts)) for it in contents.text_tracks
            ]
        if self.container is not None and not contents.tracks:
            contents.stills = _keeping_first(contents.stills, self.container.holder)
        return contents

    def head(self) -> bytes:
        with suppress(OSError):
            if self.file is not None:
                self.file.seek(0)
                return self.file.read(SIGNATURE_BYTES)
        return b""

    def refuse(self, fault: NotMedia | Unreadable) -> None:
        self.close()
        self.member.content, self.container, self.content = fault, None, None

    def close(self) -> None:
        if self.file is not None:
            self.file.close()
        if self.container is not None:
            self.container.holder.picture = None
        if self.owned_container is not None:
            self.owned_container.close()

    def result(self, verdict: Result) -> Result:
        """`verdict` may be that of an identical file."""
        update = {**NO_FACTS, **self.facts, **self.listing._asdict(), "path": self.path}
        update |= {
            "offset": self.member.offset,
            "mail": self.member.mail and _mail(self.member.mail),
            "password_line": self.member.password_line,
        }
        is_bare_text = verdict.kind == "text" and self.path is None  # as from scan_text
        if verdict.status in ("skipped", "error") and not (verdict.file_type or is_bare_text):
            update.setdefault("file_type", file_type_of(self.head(), self.suffix))
        if damage := self.member.damage or self._change():
            self.content = None
            update |= {
                "status": "error" if verdict.score is None else "partial",
                "reason": "; ".join(filter(None, (damage, verdict.reason))),
                "flagged": verdict.flagged or None,
            }
        if self.listing.alerts:
            update["flagged"] = True
        return verdict.model_copy(update=update)

    def is_worth_listing(self, result: Result, is_holder_flagged: bool) -> bool:
        role = self.member.role
        if role in (Role.FILE, Role.EMBEDDED) or result.members or result.alerts:
            return True
        if role is Role.REPEAT:
            return not is_holder_flagged if result.flagged else result.flagged is None
        if result.flagged or result.status == "error":
            return True
        if role is Role.BOILERPLATE:
            return result.kind in ("image", "video") or self._may_hide_media(result)
        if role in (Role.LAYER, Role.RENDERED_PAGE):
            return result.flagged is not False
        is_without_words = result.kind == "text" and result.flagged is False and not result.score
        return not is_without_words and result.file_type != "empty"

    def _may_hide_media(self, result: Result) -> bool:
        """Whether it is encrypted, or of a known format that was not read."""
        if result.flagged is not None:
            return False
        if self.container is not None and not self.container.has_own_content:
            # A document's thumbnail is often a metafile, whose bitmaps have been judged.
            return self.container.formats[0].file_type != "metafile"
        if result.file_type == "encrypted":
            return self.suffix not in _FONTS  # e-books obfuscate theirs
        is_known = any(it.extension == result.file_type for it in filetype.types)
        return (is_known and result.file_type not in _FONTS) or result.reason == "sound only"

    def _change(self) -> str | None:
        """The path, the hashes and the verdict must be of the same bytes."""
        if self.file is None or self.change_check is None or not self.change_check.has_changed():
            return None
        return f"{'its container' if self.depth else 'it'} {CHANGED}"


def _keeping_first(
    stills: Iterable[tuple[int, Picture]], holder: Holder
) -> Iterator[tuple[int, Picture]]:
    for page, picture in stills:
        holder.picture = holder.picture or picture
        yield page, picture


def _mail(headers: MailHeaders) -> Mail:
    return Mail(sender=headers.sender, date=iso_time(headers.date), subject=headers.subject)
