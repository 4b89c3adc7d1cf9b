"""TAR archives."""

import tarfile
from typing import BinaryIO, Self, cast

from figleaf.encoding import ByteStream
from figleaf.media.containers.holder import ByteRanges, Holder
from figleaf.media.containers.members import (
    ExpansionBudget,
    Member,
    Members,
    Spool,
    TooLarge,
    device,
    in_place,
    link,
    unpack,
)
from figleaf.media.errors import Unreadable, describe

_MOST_HEADER_BYTES = 16 << 20


def is_tar(head: bytes) -> bool:
    if b"\0" not in head[: tarfile.BLOCKSIZE]:
        return False
    try:
        tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return head[257:263] == b"ustar\0" or head[257:265] == b"ustar  \0"  # but damaged
    return True


def tar_members(holder: Holder, budget: ExpansionBudget) -> Members:
    file = holder.shared.window(0, holder.size)
    return _members(_Metered(file, budget, holder.covered), budget, holder)


def streamed_tar_members(file: BinaryIO, budget: ExpansionBudget) -> Members:
    """No search sees the stream, so what stands outside its files is one more member."""
    return _members(_Metered(file, budget, None), budget, None)


def _members(stream: "_Metered", budget: ExpansionBudget, holder: Holder | None) -> Members:
    strays, fault = _Strays(is_kept=holder is None), None

    class Header(tarfile.TarInfo):
        """Told to go on past zeros, tarfile passes over damage too, without a word."""

        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
            try:
                header = super().fromtarfile(archive)
            except tarfile.HeaderError:
                strays.add(stream.take_last_block())
                raise
            strays.end_run()
            return header

    try:
        archive = tarfile.TarFile(
            fileobj=cast(BinaryIO, stream), tarinfo=Header, ignore_zeros=True, encoding="utf-8"
        )
        while (info := archive.next()) is not None:
            archive.members.clear()  # type: ignore[attr-defined]
            budget.spend()
            if holder and not (info.isdir() or info.issym() or info.islnk() or info.isdev()):
                end = min(info.offset_data + info.size, archive.offset)  # less, if it is sparse
                holder.covered.add(info.offset_data, end)
            if not info.isdir() and budget.wants(info.name.removeprefix("./")):
                yield _member(archive, info, budget, holder)
        if strays.is_damage or not strays.has_end:
            state = "damaged" if strays.is_damage or strays.is_in_run else "cut short"
            fault = f"the archive is {state}, and may have held more files"
    except TooLarge:
        raise
    except Exception as error:
        fault = f"the archive is damaged: {describe(error)}"
    if strays.copy:
        yield strays.copy.member("unlisted-data")
    if fault:
        raise Unreadable(fault, "other")


class _Strays:
    """Blocks that are neither headers nor files. They are damage unless they follow the end."""

    def __init__(self, is_kept: bool) -> None:
        self._is_kept, self._zero_blocks = is_kept, 0
        self.is_in_run = self.is_damage = False
        self.copy: Spool | None = None

    @property
    def has_end(self) -> bool:
        return self._zero_blocks > self.is_in_run  # one block of zeros may be a wiped header

    def add(self, block: bytes) -> None:
        self.is_in_run = self.is_in_run or bool(block.strip(b"\0"))
        if not self.is_in_run:
            self._zero_blocks += len(block) == tarfile.BLOCKSIZE
        elif self._is_kept:
            self.copy = self.copy or Spool()
            self._is_kept = self.copy.write(block)

    def end_run(self) -> None:
        self.is_damage |= self.is_in_run
        self.is_in_run, self._zero_blocks = False, 0


def _member(
    archive: tarfile.TarFile, info: tarfile.TarInfo, budget: ExpansionBudget, holder: Holder | None
) -> Member:
    """There is no `holder` if the archive is compressed."""
    name = info.name.removeprefix("./")
    if info.issym() or info.islnk():
        return Member(name, link())
    if info.isdev():
        return Member(name, device())
    try:
        budget.require(info.size)
    except TooLarge as refusal:
        return Member(name, refusal)
    stream = cast(ByteStream, archive.extractfile(info))
    if holder is None or info.issparse():
        # The stream pays for what it gives, which leaves out a sparse file's holes.
        member = unpack(name, stream, budget.spend if info.issparse() else budget.report)
    elif 0 <= info.size <= holder.size - info.offset_data:  # whole, and TAR has no checksum
        budget.spend(info.size)
        member = Member(name, holder.shared.window(info.offset_data, info.size))
    else:
        member = in_place(name, stream, budget.report, holder.shared, info.offset_data)
    member.modified = info.mtime
    return member


class _Metered:
    """Headers, padding and members that are passed over can be a bomb as well."""

    def __init__(self, file: BinaryIO, budget: ExpansionBudget, covered: ByteRanges | None) -> None:
        """There is no `covered` if the file is compressed."""
        self._file, self._budget, self._covered = file, budget, covered
        self.tell, self.seekable = file.tell, file.seekable
        self._last_block = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _MOST_HEADER_BYTES:
            raise ValueError(f"a header declares {size:,} bytes")
        self._budget.spend(size)
        block = self._file.read(size)
        self._last_block = block if size == tarfile.BLOCKSIZE else b""
        if self._covered and self._last_block[257:262] == b"ustar":  # a header, of any kind
            self._covered.add(self.tell() - len(block), self.tell())
        return block

    def take_last_block(self) -> bytes:
        block, self._last_block = self._last_block, b""
        return block

    def seek(self, position: int) -> int:
        if position < self.tell():
            raise ValueError("a header points backwards")
        if self._covered is None:
            self._budget.spend(position - self.tell())
        return self._file.seek(position)
