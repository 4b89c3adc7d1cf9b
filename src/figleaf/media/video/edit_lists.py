"""The frames that the edit list of an MP4 or MOV file leaves out, each run as a file of its own."""

import errno
import io
import os
import struct
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np

from figleaf.media.carving import bmff
from figleaf.media.carving.bmff import Box, Numbers, body_of, child, table
from figleaf.media.carving.layout import Read
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Member, Members, Role
from figleaf.media.containers.window import SharedFile
from figleaf.media.limits import MAX_TRACKS, refuse_over

MAX_SAMPLES = 10_000_000
MAX_EDITS = 100_000
_MOST_LEADING_FRAMES = 16
_MOST_DESCRIPTION_BYTES = 1 << 20
_LATEST = (1 << 62) - 1
_EDITS = [np.dtype([("length", f">u{it}"), ("start", f">i{it}"), ("rate", "V4")]) for it in (4, 8)]


class _Run(NamedTuple):
    samples: slice
    """All that it takes to decode, from a key frame on."""
    start: int
    end: int
    frames: int


def hidden_frames(holder: Holder, budget: ExpansionBudget) -> Members:
    if isinstance(holder.file, _Excerpt):  # what it leaves out is what its holder shows
        return
    read, movie = _movie_of(holder, budget)
    header = body_of(read, child(read, movie, b"mvhd"), 128)
    videos = (it.box for it in bmff.tracks(read, movie) if it.handler in bmff.PICTURES)
    frames_left = min(MAX_SAMPLES, holder.size)
    for number, box in enumerate(islice(videos, MAX_TRACKS)):
        if not (edits := body_of(read, child(read, box, b"edts", b"elst"), 20 * MAX_EDITS + 28)):
            continue
        track = _Track(read, box, holder.size, frames_left)
        frames_left -= track.count
        for run in track.hidden_runs(edits, bmff.after_times(header)):
            budget.spend()
            first, last = (it / track.scale for it in (run.start, run.end))
            if budget.wants(name := f"track-{number}-hidden-{first:.3f}s-{last:.3f}s.mov"):
                opening, starts, sizes = track.excerpt(run, header)
                budget.spend(len(opening) + int(sizes.sum()))
                excerpt = _Excerpt(_Samples(opening, holder.shared, starts, sizes))
                # One frame is often lost to rounding, and then looks like the one before it.
                role = Role.LAYER if run.frames > 1 else Role.REPEAT
                yield Member(name, cast(BinaryIO, excerpt), role=role)


def _movie_of(holder: Holder, budget: ExpansionBudget) -> tuple[Read, Box | None]:
    movie = child(holder.read, Box(b"", 0, 0, holder.size), b"moov")
    if not (packed := body_of(holder.read, child(holder.read, movie, b"cmov", b"cmvd"))):
        return holder.read, movie
    data = zlib.decompressobj().decompress(packed[4:], bmff.MOST_TABLE_BYTES)
    budget.spend(len(data))

    def read(start: int, size: int) -> bytes:
        return data[start : start + size]

    return read, child(read, Box(b"", 0, 0, len(data)), b"moov")


class _Track:
    """Times are in its own scale, and samples in the order of decoding."""

    def __init__(self, read: Read, box: Box, file_size: int, most: int) -> None:
        self._read, self._box, self._file_size = read, box, file_size
        self._tables = child(read, box, b"mdia", b"minf", b"stbl")
        self.scale = bmff.after_times(body_of(read, child(read, box, b"mdia", b"mdhd"), 24)) or 1
        count = int.from_bytes((self._body(b"stsz", 12) or self._body(b"stz2", 12))[8:])
        refuse_over(most, count, "frames under edit lists", "video")
        self.count = count
        self._lengths = self._for_each_sample(b"stts", count).clip(0)
        self._delays = self._for_each_sample(b"ctts", count)
        self._decoded_at = self._lengths.cumsum() - self._lengths
        self._shown_at = self._decoded_at + self._delays

    def _body(self, kind: bytes, most: int = bmff.MOST_TABLE_BYTES) -> bytes:
        return body_of(self._read, child(self._read, self._tables, kind), most)

    def _for_each_sample(self, kind: bytes, count: int) -> Numbers:
        """From a table of runs, whose last goes on to the end."""
        if not len(runs := table(self._body(kind), 2)):
            return np.zeros(count, np.int64)
        ends = np.append(runs[:-1, 0].cumsum().clip(0, count), count)
        return runs[:, 1].astype(np.int32).astype(np.int64).repeat(np.diff(ends, prepend=0))

    def hidden_runs(self, edits: bytes, movie_scale: int) -> Iterator[_Run]:
        """As FFmpeg has it, an edit shows the frames that begin within it, at any rate of play."""
        layout = _EDITS[edits[0] == 1]
        count = min(int.from_bytes(edits[4:8]), len(edits[8:]) // layout.itemsize)
        refuse_over(MAX_EDITS, count, "entries in an edit list", "video")
        if not count or not movie_scale or not len(self._shown_at):
            return
        order = self._shown_at.argsort(kind="stable")
        times, is_hidden = self._shown_at[order], np.zeros(len(order) + 1, np.int32)
        for length, start, _ in np.frombuffer(edits, layout, count, 8).tolist():
            if start >= 0:
                end = min(start + (length * self.scale + movie_scale // 2) // movie_scale, _LATEST)
                is_hidden[times.searchsorted(start)] -= 1
                is_hidden[times.searchsorted(max(start, end))] += 1
        hidden = is_hidden.cumsum()[:-1] == 0
        # Those that precede the first key frame in an open group refer to frames that are gone.
        if (leading := int(order.argmin())) <= _MOST_LEADING_FRAMES:
            hidden[:leading] = False
        if not hidden.any():
            return
        self._locate()
        hidden &= order < len(self._starts)
        key_times = np.maximum.accumulate(self._shown_at[self._keys])
        for first, last in np.diff(hidden, prepend=False, append=False).nonzero()[0].reshape(-1, 2):
            start, own = int(times[first]), order[first:last]
            key = min(
                key_times.searchsorted(start, "right"), self._keys.searchsorted(own.min() + 1)
            )
            end = times[last - 1] + max(1, self._lengths[own[-1]])
            samples = slice(int(self._keys[key - 1]) if key else 0, int(own.max()) + 1)
            yield _Run(samples, start, int(times[last] if last < len(times) else end), len(own))

    def _locate(self) -> None:
        """Finds the key frames, and the samples up to the first that the file lacks."""
        count = len(self._shown_at)
        keys = table(self._body(b"stss"), 1)[:, 0] - 1
        self._keys = (
            np.unique(keys[(keys >= 0) & (keys < count)]) if len(keys) else np.arange(count)
        )
        chunks = bmff.chunk_table(self._read, self._tables)
        counts = np.diff(chunks[:, 1].cumsum().clip(0, count), prepend=0)
        size = int.from_bytes(self._body(b"stsz", 8)[4:])
        sizes = np.full(count, size) if size else bmff.sample_sizes(self._read, self._tables)
        sums = np.concatenate(([0], sizes.cumsum()))
        origins = chunks[:, 0] - sums[(counts.cumsum() - counts).clip(0, len(sizes))]
        count = min(int(counts.sum()), len(sizes))
        starts, self._sizes = origins.repeat(counts)[:count] + sums[:count], sizes[:count]
        is_lost = (starts < 0) | (starts > self._file_size - self._sizes)
        self._starts = starts[: is_lost.argmax() if is_lost.any() else count]
        self._descriptions = chunks[:, 2].repeat(counts)

    def excerpt(self, run: _Run, movie_header: bytes) -> tuple[bytes, Numbers, Numbers]:
        """All of a file that shows only this run but its samples, and their starts and sizes."""
        own, read = run.samples, self._read
        sizes, lengths = self._sizes[own], self._lengths[own]
        lift = max(0, -int(self._delays[own].min()))
        start, duration = run.start - int(self._decoded_at[own.start]) + lift, run.end - run.start
        keys = self._keys[slice(*self._keys.searchsorted((own.start + 1, own.stop)))] - own.start
        ones = np.ones_like(sizes)
        tables = (
            _box(b"stsd", self._body(b"stsd", _MOST_DESCRIPTION_BYTES)),
            _table(b"stts", ones, lengths),
            _table(b"ctts", ones, self._delays[own] + lift),
            _table(b"stss", np.append(0, keys) + 1),
            _table(b"stsc", ones.cumsum(), ones, self._descriptions[own]),
            _box(b"stsz", struct.pack(">8xI", len(sizes)), sizes.astype(">u4").tobytes()),
        )
        times = b"\1" + bytes(19) + struct.pack(">I", self.scale)
        layout = movie_header[32 if movie_header[:1] == b"\1" else 20 :]  # it has a matrix too
        edit = struct.pack(">B3xIQqH2x", 1, 1, duration, max(0, start), 1)

        def opening(first_byte: int) -> bytes:
            places = first_byte + sizes.cumsum() - sizes
            stored = _box(b"stbl", *tables, _table(b"co64", places, width=8))
            media = (
                _box(b"mdhd", times, struct.pack(">Q4x", int(lengths.sum()))),
                _box(b"hdlr", bytes(8), b"vide", bytes(13)),
                _box(b"minf", stored),
            )
            track = (
                _box(b"tkhd", body_of(read, child(read, self._box, b"tkhd"), 128)),
                _box(b"edts", _box(b"elst", edit)),
                _box(b"mdia", *media),
            )
            header = _box(b"mvhd", times, struct.pack(">Q", duration), layout)
            movie = _box(b"moov", header, _box(b"trak", *track))
            data = struct.pack(">I4sQ", 1, b"mdat", 16 + int(sizes.sum()))
            return _box(b"ftyp", b"qt  \0\0\0\0qt  ") + movie + data

        return opening(len(opening(0))), self._starts[own], sizes


def _box(kind: bytes, *parts: bytes) -> bytes:
    return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)


def _table(kind: bytes, *columns: Numbers, width: int = 4) -> bytes:
    rows = np.stack(columns, axis=1).astype(f">u{width}")
    return _box(kind, struct.pack(">4xI", len(rows)), rows.tobytes())


class _Excerpt(io.BufferedReader):
    """Known by its type, since a file could imitate any mark in its bytes."""


class _Samples(io.RawIOBase):
    """An opening, and then samples that are read where they lie."""

    def __init__(self, opening: bytes, file: SharedFile, starts: Numbers, sizes: Numbers) -> None:
        self._opening, self._file, self._position = opening, file, 0
        self._ends, self._ends_in_file = len(opening) + sizes.cumsum(), starts + sizes

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, int(self._ends[-1]))[whence]) < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        view, position = memoryview(buffer), self._position
        if part := self._opening[position : position + len(view)]:
            view[: (count := len(part))] = part
        elif (number := self._ends.searchsorted(position, "right")) < len(self._ends):
            left = int(self._ends[number]) - position
            count = self._file.read_at(int(self._ends_in_file[number]) - left, view[:left])
        else:
            count = 0
        self._position += count
        return count
