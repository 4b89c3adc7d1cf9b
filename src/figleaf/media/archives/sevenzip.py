"""7z archives. Each folder, which in a solid archive holds many files, is read in one pass."""

import struct
import zlib
from collections.abc import Iterator
from functools import cache, partial
from io import BytesIO
from itertools import islice
from pathlib import PurePath
from stat import S_ISBLK, S_ISCHR, S_ISFIFO, S_ISLNK

from figleaf.encoding import ByteStream
from figleaf.media.archives import decoders
from figleaf.media.archives.decoders import Decoded, Exact, blocks_of
from figleaf.media.archives.keyring import Keyring
from figleaf.media.archives.sevenzip_coders import (
    AES,
    SELF_CHECKING,
    decoded,
    derived_key,
    require_known,
)
from figleaf.media.archives.sevenzip_header import (
    ENCODED_HEADER,
    HEADER,
    START_BYTES,
    File,
    Folder,
    HeaderReader,
)
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import (
    ExpansionBudget,
    Member,
    Members,
    TooLarge,
    device,
    link,
    unpack,
)
from figleaf.media.containers.times import ntfs_time
from figleaf.media.errors import NotMedia, Unreadable, describe
from figleaf.passwords import Password

SIGNATURE = b"7z\xbc\xaf\x27\x1c"
MOST_HEADER_BYTES = 256 << 20
_TRIAL_BYTES = 256 << 10
_SPARE_ATTEMPTS = 20_000
_MOST_NESTED_HEADERS = 4
_LONGEST_LINK = 4096
_USUAL_LZMA, _USUAL_LZMA2 = b"\x5d\0\0\0\x10", b"\x20"  # each with a window of 256 MB


def sevenzip_members(holder: Holder, budget: ExpansionBudget) -> Members:
    archive = _Archive(holder, budget)
    try:
        folders, files = archive.header()
    except (TooLarge, NotMedia):
        raise
    except Exception as error:
        yield from archive.salvaged()
        reason = "its header is not valid" if isinstance(error, LookupError) else describe(error)
        raise Unreadable(f"the archive is damaged or cut short: {reason}", "other") from None
    stored = (file for file in files if file.has_stream)
    for folder in folders:
        yield from archive.members(folder, list(islice(stored, len(folder.streams))))
    for file in files:
        if not file.has_stream and not file.is_folder:
            budget.spend()
            yield _dated(Member(archive.name_of(file), _special(file, 0) or BytesIO()), file)


class _Archive:
    def __init__(self, holder: Holder, budget: ExpansionBudget) -> None:
        self._holder, self._budget = holder, budget
        self._keyring, self._key = Keyring(holder.passwords, budget.report), cache(derived_key)

    def name_of(self, file: File | None) -> str:
        return (file and file.name) or PurePath(self._holder.name).stem or "content"

    def header(self) -> tuple[list[Folder], list[File]]:
        if len(self._holder.head) < START_BYTES:
            raise EOFError("its header is missing")
        offset, size, crc = struct.unpack_from("<QQI", self._holder.head, 12)
        if self._holder.size == START_BYTES and not size:
            return [], []
        if not 0 < size <= min(MOST_HEADER_BYTES, self._holder.size - START_BYTES - offset):
            raise EOFError("its header is missing")
        if zlib.crc32(data := self._holder.read(START_BYTES + offset, size)) != crc:
            raise ValueError("its header is not valid")
        for _ in range(_MOST_NESTED_HEADERS):
            reader = HeaderReader(data, self._budget.spend)
            if (kind := reader.number()) == HEADER:
                folders, files = reader.header()
                if sum(len(it.streams) for it in folders) != sum(it.has_stream for it in files):
                    break
                return folders, files
            if kind != ENCODED_HEADER:
                break
            data = self._decoded_header(reader.folders()[0])
        raise ValueError("its header is not valid")

    def _decoded_header(self, folder: Folder) -> bytes:
        size, crc = folder.streams[0]
        if size > MOST_HEADER_BYTES:
            raise ValueError(f"its header is over the limit of {MOST_HEADER_BYTES:,} bytes")
        self._budget.spend(size)
        stream, _ = self._open(folder, is_header=True)
        return b"".join(blocks_of(Exact(stream, size, crc)))

    def _open(self, folder: Folder, is_header: bool = False) -> tuple[ByteStream, Password | None]:
        require_known(folder)

        def stream(password: Password | None) -> ByteStream:
            key = partial(self._key, password.text if password else "")
            return decoded(self._holder.shared, folder, key)

        if all(coder.method != AES for coder in folder.coders):
            return stream(None), None
        for password in self._keyring.candidates(_SPARE_ATTEMPTS):
            if self._begins_well(stream(password), folder, is_header):
                self._keyring.worked(password)
                return stream(password), password
        raise self._keyring.refusal()

    def _begins_well(self, stream: ByteStream, folder: Folder, is_header: bool) -> bool:
        """7z has no check of a password but the data that it gives."""
        size, crc = next((it for it in folder.streams if it[0]), (0, None))
        if size > _TRIAL_BYTES and any(it.method in SELF_CHECKING for it in folder.coders):
            size, crc = _TRIAL_BYTES, None
        self._budget.require(size)
        try:
            for number, block in enumerate(blocks_of(Exact(stream, size, crc))):
                if is_header and not number and block[0] not in (HEADER, ENCODED_HEADER):
                    return False
                self._budget.report()
        except Exception:  # each decompressor has its own kinds
            return False
        return True

    def members(self, folder: Folder, files: list[File]) -> Members:
        names = [self.name_of(file) for file in files]
        count = max((n for n, name in enumerate(names, 1) if self._budget.wants(name)), default=0)
        stream: ByteStream | NotMedia | Unreadable
        try:
            stream, password = self._open(folder)
        except (NotMedia, TooLarge) as refusal:
            stream, password = refusal, None
        except ValueError as error:
            stream, password = Unreadable(f"cannot be unpacked: {error}", "other"), None
        is_whole = not isinstance(stream, Unreadable)
        for name, file, (size, crc) in zip(names[:count], files, folder.streams, strict=False):
            self._budget.spend()
            try:
                self._budget.require(size)
            except TooLarge as refusal:  # the files after it can be reached only through it
                stream = refusal
            if isinstance(stream, Exception):
                member = Member(name, stream)
            else:
                part = Exact(stream, size, crc)
                member = unpack(name, part, self._budget.spend)
                member.password_line = password.line if password else None
                if part.left:
                    fault = "cannot be unpacked: it follows a file that could not be read"
                    stream, is_whole = Unreadable(fault, "other"), False
                if special := _special(file, size):
                    member = Member(name, special)
            yield _dated(member, file)
        for start, size in folder.packed.values() if is_whole else ():
            self._holder.covered.add(start, start + size)

    def salvaged(self) -> Iterator[Member]:
        """The header comes last. Without it, the first folder is tried as the usual kinds."""
        size = self._holder.size - START_BYTES
        is_lzma = self._holder.head[START_BYTES : START_BYTES + 1] == b"\0"
        make, usual = (decoders.lzma1, _USUAL_LZMA) if is_lzma else (decoders.lzma2, _USUAL_LZMA2)
        stream = Decoded(self._holder.shared.stream(START_BYTES, size), make(usual, 1 << 32))
        member = unpack(self.name_of(None), stream, self._budget.spend)
        if not isinstance(member.content, Exception) and member.content.read(1):
            self._holder.covered.add(0, START_BYTES + stream.used)
            yield member


def _special(file: File, size: int) -> NotMedia | None:
    if S_ISLNK(file.mode) and size < _LONGEST_LINK:
        return link()
    is_device = S_ISFIFO(file.mode) or S_ISCHR(file.mode) or S_ISBLK(file.mode)
    return device() if is_device and not size else None


def _dated(member: Member, file: File) -> Member:
    member.modified = ntfs_time(file.modified)
    return member
