"""The files of a RAR archive. The library gives up at a wrong password, so each takes a pass."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing
from stat import S_ISBLK, S_ISCHR, S_ISFIFO

from figleaf.media.archives import unrar
from figleaf.media.archives.decoders import require_window
from figleaf.media.archives.keyring import not_all_tried
from figleaf.media.archives.unrar import RarEntry, RarReader, path_of
from figleaf.media.archives.volumes import Volume
from figleaf.media.containers.members import (
    ExpansionBudget,
    Member,
    Members,
    Spool,
    TooLarge,
    device,
    encrypted,
    link,
)
from figleaf.media.errors import NotMedia, Unreadable
from figleaf.passwords import Password

# A password may fail on this many files in a row, or on its share of the attempts.
_FILES_A_PASSWORD, _SPARE_ATTEMPTS = 3, 300
_BYTES_A_HEADER = 32  # what each one is charged in each pass
_UNKNOWN_SIZE = 0x7FFFFFFF7FFFFFFF


class RarFiles:
    def __init__(
        self, volumes: Sequence[Volume], passwords: Sequence[Password], budget: ExpansionBudget
    ) -> None:
        self._volumes, self._passwords, self._budget = volumes, passwords, budget
        self._pending: dict[int, RarEntry] = {}
        self._failed: defaultdict[Password | None, set[int]] = defaultdict(set)
        self._path, self._is_solid = "", False
        self.unread: set[int] = set()
        """The numbers of the entries that gave nothing, from 0."""
        self.count, self.volumes_read, self.code = 0, 1, unrar.END

    def members(self) -> Members:
        with self._volumes[0].open() as file, path_of(file) as self._path:
            if known := self._list():
                yield from self._attempt(known)
            else:
                left = None
                while left != len(self._pending):  # each round lets the passwords reach others
                    left = len(self._pending)
                    for password in (None, *self._passwords):
                        yield from self._attempt(password)
        were_all_tried = self._is_solid or all(
            self._failed[it].issuperset(self._pending) for it in self._passwords
        )
        for number, entry in self._pending.items():
            fault: NotMedia | Unreadable
            if entry.is_encrypted and not known:
                fault = encrypted(bool(self._passwords)) if were_all_tried else not_all_tried()
            else:
                fault = Unreadable(
                    "cannot be unpacked: it follows a file that could not be read", "other"
                )
                self.unread.add(number)
            yield Member(entry.name, fault, entry.modified)

    def _reader(self, password: Password | None, is_listing: bool = False) -> closing[RarReader]:
        self._budget.report()
        text = password.text if password else None
        return closing(RarReader(self._path, self._volumes[1:], text, is_listing))

    def _list(self) -> Password | None:
        """Gives the password of the headers, which is then that of every file."""
        for password in (None, *self._passwords):
            with self._reader(password, is_listing=True) as reader:
                for entry in reader.entries():
                    self._budget.spend()
                    if not entry.is_continued:
                        if not entry.is_folder and self._budget.wants(entry.name):
                            self._pending[self.count] = entry
                        self.count += 1
                    reader.skip()
                if self.count or not reader.needs_password:
                    self.volumes_read, self.code = 1 + reader.volumes_entered, reader.code
                    self._is_solid = reader.may_be_solid
                    return password
        raise encrypted(bool(self._passwords))

    def _attempt(self, password: Password | None) -> Members:
        failed, failures = self._failed[password], 0
        most_failures = max(_FILES_A_PASSWORD, _SPARE_ATTEMPTS // max(1, len(self._passwords)))
        wanted = {
            number
            for number, entry in self._pending.items()
            if number not in failed and (password or not entry.is_encrypted or _special(entry))
        }
        left = None
        while wanted and left != len(wanted) and failures < most_failures:
            left = len(wanted)
            has_opened = yield from self._pass(password, wanted)
            failures = 1 if has_opened else failures + 1

    def _pass(self, password: Password | None, wanted: set[int]) -> Generator[Member, None, bool]:
        """Takes from `wanted` up to the first that refuses the password."""
        number, has_opened = -1, False
        with self._reader(password) as reader:
            for entry in reader.entries():
                self._budget.spend(_BYTES_A_HEADER)
                number += not entry.is_continued
                if entry.is_continued or number not in wanted:
                    if not self._pass_over(reader, entry):
                        break
                    continue
                wanted.remove(number)
                if (member := self._member(reader, entry, has_opened)) is None:
                    self._failed[password].add(number)
                    break
                del self._pending[number]
                if isinstance(member.content, Unreadable):
                    self.unread.add(number)
                # An empty file of RAR 4 opens with any password.
                is_proof = entry.size or entry.is_rar5 or reader.has_encrypted_headers
                if password and entry.is_encrypted and is_proof and not _special(entry):
                    member.password_line, has_opened = password.line, True
                member.modified = entry.modified
                yield member
                if not wanted:
                    break
        return has_opened

    def _pass_over(self, reader: RarReader, entry: RarEntry) -> bool:
        """False if it takes another password to get past it."""

        def discard(block: bytes) -> bool:
            self._budget.spend(len(block))
            return True

        if not self._is_solid:
            reader.skip()
            return True
        _require_window(entry)
        return not (reader.read(discard) and entry.is_encrypted) or reader.has_encrypted_headers

    def _member(self, reader: RarReader, entry: RarEntry, is_proven: bool) -> Member | None:
        fault: NotMedia | Unreadable | None = _special(entry)
        try:
            _require_window(entry)
            self._budget.require(0 if entry.size == _UNKNOWN_SIZE else entry.size)
        except Unreadable as refusal:
            if self._is_solid:  # the files after it can be reached only through it
                raise
            fault = refusal
        if fault is None:
            return self._content(reader, entry, is_proven)
        self._pass_over(reader, entry)
        return Member(entry.name, fault)

    def _content(self, reader: RarReader, entry: RarEntry, is_proven: bool) -> Member | None:
        """None for a wrong password, whose noise is not paid for."""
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
        is_cut = is_proven and reader.lacks_volume
        if code == unrar.BAD_PASSWORD or (code and not is_sure and not is_cut):
            spool.close()
            return None
        self._budget.spend(size)
        if code and reader.lacks_volume:
            return spool.member(entry.name, "the rest of it is in a volume that is missing")
        return spool.member(entry.name, "it is damaged or cut short" if code else None)


def _special(entry: RarEntry) -> NotMedia | None:
    if entry.is_link:
        return link()
    is_device = any(it(entry.mode & 0xFFFF) for it in (S_ISFIFO, S_ISCHR, S_ISBLK))
    return device() if is_device and not entry.size else None


def _require_window(entry: RarEntry) -> None:
    try:
        require_window(entry.window)
    except ValueError as error:
        raise Unreadable(f"too large: {error}", "other") from None
