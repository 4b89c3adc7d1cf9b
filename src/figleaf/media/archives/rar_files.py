"""The files of a RAR archive. The library keeps its first password, so each one takes a pass."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from stat import S_ISBLK, S_ISCHR, S_ISFIFO

from figleaf.media.archives import unrar
from figleaf.media.archives.decoders import require_window
from figleaf.media.archives.keyring import not_all_tried
from figleaf.media.archives.members import (
    ExpansionBudget,
    Member,
    Members,
    Spool,
    TooLarge,
    device,
    encrypted,
    link,
)
from figleaf.media.archives.unrar import RarEntry, RarReader, path_of
from figleaf.media.archives.volumes import Volume
from figleaf.media.errors import Unreadable
from figleaf.passwords import Password

_FILES_A_PASSWORD = 3  # that it may fail on before it has opened one
_BYTES_A_HEADER = 64  # what each one is charged in each pass
_UNKNOWN_SIZE = 0x7FFFFFFF7FFFFFFF


class RarFiles:
    def __init__(
        self, volumes: Sequence[Volume], passwords: Sequence[Password], budget: ExpansionBudget
    ) -> None:
        self._volumes, self._passwords, self._budget = volumes, passwords, budget
        self._locked: dict[int, RarEntry] = {}
        self._tries: Counter[int] = Counter()
        self._is_listed = False
        self.unread: set[int] = set()
        """The numbers of the entries that gave nothing, from 0."""
        self.count, self.volumes_read, self.code = 0, 1, unrar.END

    def members(self) -> Members:
        with self._volumes[0].open() as file, path_of(file) as path:
            yield from self._pass(path, None)
            left = None
            while left != len(self._locked):  # each round lets the passwords reach other files
                left = len(self._locked)
                for password in self._passwords:
                    if self._locked or not self._is_listed:
                        self._budget.report()
                        yield from self._pass(path, password)
        if not self._is_listed:
            self.volumes_read = len(self._volumes)
            raise encrypted(bool(self._passwords))
        for number, entry in self._locked.items():
            were_all_tried = self._tries[number] >= len(self._passwords)
            refusal = encrypted(bool(self._passwords)) if were_all_tried else not_all_tried()
            yield Member(entry.name, refusal, entry.modified)

    def _pass(self, path: str, password: Password | None) -> Members:
        """The first that can read the headers gives all that is not encrypted."""
        is_first, number, failures, is_proven = not self._is_listed, -1, 0, False
        with closing(RarReader(path, self._volumes[1:], password and password.text)) as reader:
            for entry in reader.entries():
                self._budget.spend(_BYTES_A_HEADER)
                self._is_listed = True
                is_proven = is_proven or reader.has_encrypted_headers
                number += not entry.is_continued
                if entry.is_continued or not (is_first or number in self._locked):
                    self._pass_over(reader, entry)
                    continue
                if is_first:
                    self._budget.spend()
                    self.count = number + 1
                if member := self._member(reader, entry, number, password, is_proven):
                    self._locked.pop(number, None)
                    is_proven = is_proven or member.password_line is not None
                    member.modified = entry.modified
                    yield member
                elif password and not is_first and not is_proven:
                    failures += 1
                if failures >= _FILES_A_PASSWORD or not (is_first or self._locked):
                    break
            self._is_listed |= not reader.needs_password or reader.code == unrar.END
            if is_first:
                self.volumes_read, self.code = 1 + reader.volumes_entered, reader.code

    def _pass_over(self, reader: RarReader, entry: RarEntry) -> None:
        def discard(block: bytes) -> bool:
            self._budget.spend(len(block))
            return True

        if reader.may_be_solid:
            _require_window(entry)
            reader.read(discard)
        else:
            reader.skip()

    def _member(
        self,
        reader: RarReader,
        entry: RarEntry,
        number: int,
        password: Password | None,
        is_proven: bool,
    ) -> Member | None:
        if entry.is_folder or not self._budget.wants(entry.name):
            member = None
        elif entry.is_link:
            member = Member(entry.name, link())
        elif not entry.size and any(it(entry.mode & 0xFFFF) for it in (S_ISFIFO, S_ISCHR, S_ISBLK)):
            member = Member(entry.name, device())
        elif entry.is_encrypted and password is None:
            member, self._locked[number] = None, entry
        else:
            try:
                _require_window(entry)
                self._budget.require(0 if entry.size == _UNKNOWN_SIZE else entry.size)
            except Unreadable as refusal:
                if reader.may_be_solid:  # the files after it can be reached only through it
                    raise
                member = Member(entry.name, refusal)
            else:
                return self._content(reader, entry, number, password, is_proven)
        self._pass_over(reader, entry)
        return member

    def _content(
        self,
        reader: RarReader,
        entry: RarEntry,
        number: int,
        password: Password | None,
        is_proven: bool,
    ) -> Member | None:
        spool, size = Spool(), 0

        def write(block: bytes) -> bool:
            nonlocal size
            self._budget.require(size := size + len(block))
            self._budget.report()
            return spool.write(block)

        try:
            code = reader.read(write)
        except TooLarge:
            spool.close()
            raise
        # RAR 4 has no check of a password but the data that it gives.
        is_sure = entry.is_rar5 or reader.has_encrypted_headers or not entry.is_encrypted
        if code == unrar.BAD_PASSWORD or (
            code and not is_sure and not (is_proven and reader.lacks_volume)
        ):
            spool.close()
            self._locked[number] = entry
            self._tries[number] += 1
            return None
        self._budget.spend(size)
        damage = "the rest of it is in a volume that is missing" if reader.lacks_volume else None
        member = spool.member(
            entry.name, (damage or "it is damaged or cut short") if code else None
        )
        if entry.is_encrypted and password and (is_sure or size):
            member.password_line = password.line
        if code and not size:
            self.unread.add(number)
        return member


def _require_window(entry: RarEntry) -> None:
    try:
        require_window(entry.window)
    except ValueError as error:
        raise Unreadable(f"too large: {error}", "other") from None
