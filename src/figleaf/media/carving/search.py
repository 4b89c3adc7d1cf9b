"""Searches the bytes that no reader has covered."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from io import BytesIO
from itertools import chain, islice
from typing import NamedTuple
from weakref import WeakSet

from figleaf.media.carving import archives, headless_jpeg, jpeg, pictures, tiff, videos
from figleaf.media.carving.bare import bare_streams
from figleaf.media.carving.layout import Layout, Signature
from figleaf.media.carving.matching import Matcher
from figleaf.media.containers.holder import ByteRanges, Holder
from figleaf.media.containers.members import ExpansionBudget, Member, Members, Role
from figleaf.media.containers.window import joined
from figleaf.media.errors import Unreadable

FREE_FALSE_CANDIDATES, BYTES_A_FALSE_CANDIDATE = 100_000, 512
FREE_READ_BYTES, MAX_READS = 256 << 20, 16  # and this many times the holder's size
_LEAST_READ_BYTES = 512  # what a shorter read counts as
_QUICK_READ_BYTES = 32 << 20  # with no way to report progress, `may_hold_more` stops at this
_QUICK_SEARCH_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 17
_REPORT_BYTES = 4 << 20
_LEAST_FILE_BYTES = 24
_MEDIA = (
    *jpeg.SIGNATURES,
    headless_jpeg.SIGNATURE,
    *tiff.SIGNATURES,
    *pictures.SIGNATURES,
    *videos.SIGNATURES,
)
_WITHOUT_FRAMES = ("jpg", "png", "gif", "bmp", "webp", "jp2", "pnm", "qoi")
_WITHOUT_END_MARK = ("bmp", "cab", "ico", "jp2", "jxl", "ole", "pnm", "psd", "tif", "webp", "zst")
_PARTS_OF_PICTURES = (headless_jpeg.SIGNATURE, pictures.BARE_JPEG_2000)
_PICTURE_CODECS = re.compile(rb"MJPG|mjpg|MPNG|AVRn|V_MJPEG|jpeg\0{6}|mjp[ab2]\0{6}|png \0{6}")
_PROGRAM = re.compile(
    rb"\x7fELF|!<arch>\n|[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba\xbe|MZ.{62,1024}?PE\0\0", re.DOTALL
)
_FIRST_FRAME_BYTES, _OPENING_BYTES = 64, 12
_CUT = "it is cut short, or the rest of it is stored elsewhere"
_HEADLESS = "its first bytes are lost"

Ranges = Sequence[tuple[int, int]]

_measured: WeakSet[ByteRanges] = WeakSet()
"""Those that take in their holder's own payload."""


def may_hold_more(holder: Holder) -> bool:
    """False only if `carved_members` would give nothing. Is asked of every file."""
    if (gaps := beside_payload(holder)) is None:
        return True
    if any(bare_streams(holder, gaps)):
        return True
    first = next(_candidates(holder, gaps, lambda: None), None)
    holder.covered.add(0, first[0] if first else holder.size)
    return first is not None


def beside_payload(holder: Holder) -> Ranges | None:
    """All but its coded pictures and sound, or None if that is too much for a quick look."""
    with suppress(Unreadable):
        _cover_own_payload(holder, _Reader(holder, _QUICK_READ_BYTES, lambda: None))
        gaps = _gaps(holder)
        if sum(end - start for start, end in gaps) <= _QUICK_SEARCH_BYTES:
            return gaps
    return None


def uncovered(holder: Holder, budget: ExpansionBudget) -> Ranges:
    """What is neither its own payload nor covered by a reader."""
    _cover_own_payload(holder, _reader_of(holder, budget))
    return _gaps(holder)


def _reader_of(holder: Holder, budget: ExpansionBudget) -> "_Reader":
    return _Reader(holder, FREE_READ_BYTES + MAX_READS * holder.size, budget.report)


def carved_members(holder: Holder, budget: ExpansionBudget) -> Members:
    """Raises `Unreadable` where there are too many false signatures to go on."""
    yield from _bare_members(holder, uncovered(holder, budget), budget)
    search, is_program = _Search(holder, budget), _PROGRAM.match(holder.head)
    end = 0
    for start, layout, signature in search.finds():
        budget.spend()
        end = max(end, layout.end)
        if is_program and _is_compressed_code(search.read, start, layout):
            continue
        if not budget.wants(name := f"offset-{start}.{layout.suffix}"):
            continue
        budget.spend(size := layout.end - start)
        content, damage = holder.shared.window(start, size), _CUT if layout.is_cut else None
        member = Member(name, content, damage=damage, role=Role.EMBEDDED, offset=start)
        if signature is headless_jpeg.SIGNATURE:
            if header := headless_jpeg.rebuilt_header(search.read, start, layout.end):
                member.content = joined([BytesIO(header), content])
                member.damage = f"{_HEADLESS}, so its header was rebuilt"
            else:
                member.content = Unreadable(f"{_HEADLESS}, and cannot be rebuilt", "image")
        yield member
    if end:  # what follows the last find is a trailer too
        rest = [it for it in _overlap(_gaps(holder), end, holder.size) if it[0] == end]
        yield from _bare_members(holder, rest, budget)


def _bare_members(holder: Holder, ranges: Ranges, budget: ExpansionBudget) -> Members:
    for start, end, suffix in bare_streams(holder, ranges):
        name = f"offset-{start}.{suffix}"
        yield from holder.member_at(name, start, end, Role.EMBEDDED, budget)


@cache
def _matcher() -> Matcher:
    return Matcher((*_MEDIA, *archives.signatures(lambda _: None)))


class _Reader:
    """Reads for those who measure, within an allowance, since each candidate may read far."""

    def __init__(self, holder: Holder, allowance: int, report: Callable[[], None]) -> None:
        self._holder, self._left, self._report = holder, allowance, report
        self._next_report = allowance - _REPORT_BYTES
        self._most = holder.size

    def __call__(self, start: int, size: int) -> bytes:
        size = min(size, self._most - start) if start >= 0 else 0
        self._left -= max(size, _LEAST_READ_BYTES)
        if self._left < 0:
            reason = f"checking them takes more than the limit of {MAX_READS} readings of the file"
            raise Unreadable(f"too many false signatures: {reason}", "other")
        if self._left < self._next_report:
            self._next_report = self._left - _REPORT_BYTES
            self._report()
        return self._holder.read(start, size) if size > 0 else b""

    def measure(self, signature: Signature, start: int, most: int) -> Layout | None:
        self._most = most
        layout = signature.measure(self, start, most)
        self._most = self._holder.size
        if layout is None or layout.end <= start:
            return None
        return layout if layout.end <= most else layout._replace(end=most, is_cut=True)


def _is_compressed_code(read: _Reader, start: int, layout: Layout) -> bool:
    """A program's code and strings are no more its members for being compressed. A library for a
    GPU holds thousands of such streams."""
    if layout.suffix not in archives.DECOMPRESSORS:
        return False
    return not any(_matcher().matches(archives.opening(read, start, layout)))


def _cover_own_payload(holder: Holder, read: _Reader) -> None:
    if holder.covered in _measured:
        return
    if jpeg.is_motion_jpeg(holder.head, holder.suffix):
        layout: Layout | None = jpeg.measure_motion_jpeg(read, holder.size)
    else:
        signatures = (_MEDIA[it] for it in _matcher().at_start(holder.head) if it < len(_MEDIA))
        layout = next(filter(None, (read.measure(it, 0, holder.size) for it in signatures)), None)
    if layout:
        # What a cut file declares to be its own may be another's.
        is_doubtful = layout.is_cut and _can_hide_files(read, 0, layout)
        for start, end in layout.payload:
            holder.covered.add(start, min(end, start + _OPENING_BYTES) if is_doubtful else end)
        if not layout.is_cut and layout.end < holder.size:  # so that a trailer begins a range
            holder.covered.add(layout.end - 1, layout.end)
    holder.covered.add(0, 1)  # it is no member of itself
    _measured.add(holder.covered)


def _can_hide_files(read: _Reader, start: int, layout: Layout) -> bool:
    """Whether a file in its payload would be another, and not one of its packets or frames."""
    if not layout.payload or (first := layout.payload[0][0]) <= start:
        return False
    if layout.suffix in _WITHOUT_FRAMES:
        return True
    opening = read(first, _FIRST_FRAME_BYTES)
    if any(it in opening for it in (b"\xff\xd8\xff", b"\x89PNG", b"\xff\x4f\xff\x51")):
        return False
    return not _PICTURE_CODECS.search(read(start, min(first - start, 1 << 13)))


def _gaps(holder: Holder) -> list[tuple[int, int]]:
    return [it for it in holder.covered.gaps(holder.size) if it[1] - it[0] >= _LEAST_FILE_BYTES]


def _overlap(ranges: Ranges, start: int, end: int) -> Iterator[tuple[int, int]]:
    for index in range(bisect_right(ranges, start, key=lambda it: it[1]), len(ranges)):
        if ranges[index][0] >= end:
            return
        yield max(start, ranges[index][0]), min(end, ranges[index][1])


def _candidates(
    holder: Holder,
    ranges: Iterable[tuple[int, int]],
    report: Callable[[], None],
    resume: Callable[[], int] = lambda: 0,
) -> Iterator[tuple[int, int]]:
    """Starts and indexes of signatures, in order. All before `resume()` is passed over."""
    matcher = _matcher()
    for position, end in ranges:
        while (position := max(position, resume())) < end:
            size = min(_BLOCK_BYTES, end - position)
            for start, index in matcher.matches(holder.read(position, size + matcher.reach)):
                if start < size and position + start >= resume():
                    yield position + start, index
            position += size
            report()


class _Find(NamedTuple):
    start: int
    layout: Layout
    signature: Signature


class _Search:
    def __init__(self, holder: Holder, budget: ExpansionBudget) -> None:
        self._holder, self._report = holder, budget.report
        self.read = _reader_of(holder, budget)
        self._signatures = (*_MEDIA, *archives.signatures(budget.spend))
        _cover_own_payload(holder, self.read)
        self._gaps = _gaps(holder)
        self._position = self._last_end = self._false_candidates = 0

    def finds(self) -> Iterator[_Find]:
        """A find is searched itself as a member, so this seeks only what that would miss."""
        for find in self._finds_in(self._gaps):
            self._position = find.start + 1
            others = self._whole_files_in(find)
            first = list(islice(others, 1))
            if first and find.layout.is_cut and find.signature in _MEDIA:
                # It ends where the other begins, which the search is about to meet.
                self._position = self._last_end = first[0].start
                yield find._replace(layout=find.layout._replace(end=self._position))
                continue
            yield from chain([find], first, others)
            self._position = max(self._last_end, find.layout.end)

    def _whole_files_in(self, find: _Find) -> Iterator[_Find]:
        """Those that took the place of its fragments, and those that run on past its end."""
        start, layout, _ = find
        # A shorter range only marks a picture that is its own.
        payload = [it for it in layout.payload if it[1] - it[0] >= _LEAST_FILE_BYTES]
        payload = payload if _can_hide_files(self.read, start, layout) else []
        is_end_sure = not layout.is_cut and layout.suffix not in _WITHOUT_END_MARK
        ending = max(start, layout.end - _LEAST_FILE_BYTES), layout.end  # it may be cut there
        ranges = (
            each
            for first, last in ([*payload, ending] if is_end_sure else [(start, layout.end)])
            for each in _overlap(self._gaps, first, min(last, layout.end))
        )
        for other in self._finds_in(ranges, but=_PARTS_OF_PICTURES):
            _, end, own, is_cut = other.layout
            if own and own[0][0] <= other.start:  # packets, as its own may be
                self._position = end
            elif is_cut:  # or each of an archive's entries would be measured to its end
                self._position = own[0][0] if own else end
            else:
                self._position = end
                if end > layout.end or any(_overlap(payload, other.start, other.start + 1)):
                    self._last_end = end
                    yield other

    def _finds_in(
        self, ranges: Iterable[tuple[int, int]], but: Sequence[Signature] = ()
    ) -> Iterator[_Find]:
        for start, index in _candidates(self._holder, ranges, self._report, lambda: self._position):
            if self._signatures[index] in but:
                continue
            if layout := self._measure(start, index):
                yield _Find(start, layout, self._signatures[index])
                continue
            self._false_candidates += 1
            limit = FREE_FALSE_CANDIDATES + start // BYTES_A_FALSE_CANDIDATE
            if self._false_candidates > limit:
                reason = f"more than the limit of {limit:,} in its first {start:,} bytes"
                raise Unreadable(f"too many false signatures: {reason}", "other")

    def _measure(self, start: int, index: int) -> Layout | None:
        """A whole picture or video may run on across what is covered, such as base64 in its
        metadata. An archive may not, since what is covered may be its members."""
        signature = self._signatures[index]
        _, end = self._gaps[bisect_right(self._gaps, start, key=lambda it: it[1])]
        if index < len(_MEDIA):
            layout = self.read.measure(signature, start, self._holder.size)
            if layout is None or layout.end <= end or not layout.is_cut:
                return layout
        return self.read.measure(signature, start, end)
