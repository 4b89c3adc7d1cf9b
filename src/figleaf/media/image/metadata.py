"""The files in metadata that is compressed or cut into pieces, where a search would miss them."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import islice

from figleaf.media.carving import bmff, pictures
from figleaf.media.carving.inner import all_files_in, files_of, named_within
from figleaf.media.carving.recording import Range
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Member, Members
from figleaf.media.errors import Unreadable
from figleaf.media.image.jpeg_xl import reconstruction_layout
from figleaf.media.limits import refuse_over

MAX_BLOCK_BYTES = 256 << 20  # each is held in memory
_LEAST_BYTES = 256  # for a picture
_STEP_BYTES = 1 << 14
_MOST_SEGMENTS = 4096
_MOST_BOXES = 1 << 16
_FULL_SEGMENT_BYTES = 65_000
# The keyword, and all else that precedes the text. Its group is there if the text is compressed.
_PNG_TEXTS = {
    b"tEXt": re.compile(rb"Raw profile type [^\0]*\0()"),
    b"zTXt": re.compile(rb"[^\0]*\0(\0)"),
    b"iCCP": re.compile(rb"[^\0]*\0(\0)"),
    b"iTXt": re.compile(rb"[^\0]*\0(?:(\x01)|\0).[^\0]*\0[^\0]*\0", re.DOTALL),
}
_RAW_PROFILE = re.compile(rb"\n[^\n]{0,80}\n *\d+\n")  # ImageMagick's: a name, a length, and hex
_SEGMENT = re.compile(rb"\xff{1,64}([\xc0-\xcf\xdb-\xfe])(..)", re.DOTALL)
_KNOWN_HEADER = re.compile(rb"ICC_PROFILE\0..|Exif\0\0|FPXR\0.{8}|FLIR\0...|JP\0.\0\0.{10}", re.S)
_IDENTIFIER = re.compile(rb"[ -~]{3,64}\0")
_READ_IN_PLACE = (b"http://ns.adobe.com/", b"MPF\0", b"JFIF\0")


def png_metadata(holder: Holder, budget: ExpansionBudget) -> Members:
    for kind, start, end in pictures.png_chunks(holder.read, holder.size):
        if kind not in _PNG_TEXTS:
            continue
        refuse_over(MAX_BLOCK_BYTES, end - start, "bytes of metadata", "image")
        chunk = holder.read(start, end - start)
        if not (header := _PNG_TEXTS[kind].match(chunk)):
            continue
        data, used = chunk[header.end() :], 0
        if header[1]:
            data, used = _inflated(data, budget)
        if (profile := _raw_profile(data)) is not None:
            data, used = profile, used if header[1] else len(data)
        elif not header[1]:
            continue
        holder.covered.add(start + header.end(), start + header.end() + used)
        yield from _files_in(data, kind.decode(), start, budget)


def _inflated(data: bytes, budget: ExpansionBudget) -> tuple[bytes, int]:
    """As much as precedes any damage, and how many bytes that took if there is none."""
    inflater, whole = zlib.decompressobj(-15), bytearray()  # so that a wrong checksum loses nothing
    with suppress(zlib.error):
        for at in range(2, len(data), _STEP_BYTES):
            whole += (block := inflater.decompress(step := data[at : at + _STEP_BYTES]))
            budget.spend(len(block))
            refuse_over(MAX_BLOCK_BYTES, len(whole), "bytes of metadata", "image")
            if inflater.eof:
                return bytes(whole), at + len(step) - len(inflater.unused_data)
    return bytes(whole), 0


def _raw_profile(text: bytes) -> bytes | None:
    if header := _RAW_PROFILE.match(text):
        with suppress(ValueError):
            return bytes.fromhex(text[header.end() :].decode("ascii"))
    return None


def jpeg_xl_metadata(holder: Holder, budget: ExpansionBudget) -> Members:
    for box in bmff.boxes(holder.read, 0, holder.size, _MOST_BOXES):
        if box.kind not in (b"brob", b"jbrd") or box.end > holder.size:
            continue
        refuse_over(MAX_BLOCK_BYTES, box.end - box.body, "bytes of metadata", "image")
        body, kind = holder.read(box.body, box.end - box.body), box.kind.decode()
        budget.spend()
        try:
            data = _unpacked(body[4:], budget) if kind == "brob" else _jpeg_around(body, budget)
        except (EOFError, ValueError):
            reason = f"it is damaged, or expands past the limit of {MAX_BLOCK_BYTES:,} bytes"
            yield Member(f"{kind}-{box.body}", Unreadable(reason, "other"), offset=box.body)
            continue
        if kind == "brob":
            found = _files_in(data, kind, box.body, budget)
        else:
            found = named_within(kind, box.body, _files_in_jpeg(data, budget))
        is_stored = False
        for member in found:
            is_stored = True
            yield member
        if is_stored:  # Brotli leaves what it cannot compress as it is, in pieces
            holder.covered.add(box.body, box.end)


def _unpacked(data: bytes, budget: ExpansionBudget, size: int | None = None) -> bytes:
    """Brotli's decoder needs the room beforehand, and fails alike for damage and for too little."""
    import imagecodecs

    room = size or max(1 << 16, 4 * len(data))
    while True:
        room = min(room, MAX_BLOCK_BYTES)
        budget.require(room)
        try:
            whole = bytes(imagecodecs.brotli_decode(data, out=room))
        except imagecodecs.BrotliError:
            budget.spend(room)
            if size or room >= min(MAX_BLOCK_BYTES, max(1 << 22, 1024 * len(data))):
                raise ValueError from None
            room *= 4
        else:
            budget.spend(len(whole))
            return whole


def _jpeg_around(box: bytes, budget: ExpansionBudget) -> bytes:
    """The segments and the trailer of the JPEG that it was made from, without the picture."""
    start, segments, rest = reconstruction_layout(box)
    if (size := sum(segments) + rest) < _LEAST_BYTES:
        return b""
    data = BytesIO(_unpacked(box[start:], budget, size))
    return b"\xff".join([b"\xff\xd8", *map(data.read, segments), b"\xd9" + data.read()])


def _files_in_jpeg(data: bytes, budget: ExpansionBudget) -> Members:
    holder = Holder(BytesIO(data), "")
    yield from jpeg_metadata(holder, budget)
    yield from files_of(holder, budget)


def has_split_segments(holder: Holder) -> bool:
    return holder.head.startswith(b"\xff\xd8") and bool(_split_segments(holder))


def jpeg_metadata(holder: Holder, budget: ExpansionBudget) -> Members:
    for name, pieces in _split_segments(holder):
        for piece in pieces:
            holder.covered.add(*piece)
        yield from _files_in(_joined(holder, pieces, budget), name, pieces[0][0], budget)


def _split_segments(holder: Holder) -> list[tuple[str, list[Range]]]:
    """The data of each kind of segment that is repeated, without the header of each piece."""
    groups: defaultdict[tuple[int, bytes], list[Range]] = defaultdict(list)
    key, is_full = (0, b""), False
    for marker, start, end, head in islice(_segments(holder), _MOST_SEGMENTS):
        if marker < 0xE0 or head.startswith(_READ_IN_PLACE):
            is_full = False
            continue
        if header := marker != 0xFE and (_KNOWN_HEADER.match(head) or _IDENTIFIER.match(head)):
            key, start = (marker, header[0][:3]), min(end, start + header.end())
        elif not is_full or marker == 0xFE:  # some cameras go on under the next marker
            key = marker, b""
        groups[key].append((start, end))
        is_full = end - start >= _FULL_SEGMENT_BYTES
    return [
        ("COM" if marker == 0xFE else f"APP{marker - 0xE0}", pieces)
        for (marker, _), pieces in groups.items()
        if len(pieces) > 1 and sum(end - start for start, end in pieces) >= _LEAST_BYTES
    ]


def _segments(holder: Holder) -> Iterator[tuple[int, int, int, bytes]]:
    """Those before the first scan: the marker, where the data lies, and how it begins."""
    position = 2
    while found := _SEGMENT.match(head := holder.read(position, 160)):
        start = position + found.end()
        position = start + max(0, int.from_bytes(found[2]) - 2)
        if position > holder.size:
            return
        yield found[1][0], start, position, head[found.end() :][: position - start]


def gif_metadata(holder: Holder, budget: ExpansionBudget) -> Members:
    groups: dict[bytes, tuple[int, bytearray]] = {}
    for start, end in pictures.gif_extensions(holder.read, holder.size):
        refuse_over(MAX_BLOCK_BYTES, end - start, "bytes of metadata", "image")
        block = holder.read(start, end - start)
        at = 2 if block[1] == 0xFE else 3 + int.from_bytes(block[2:3])
        if (name := block[1:at]).endswith(b"XMP DataXMP"):  # which is not cut up
            continue
        budget.spend(len(block))
        data, sizes = groups.setdefault(name, (start, bytearray()))[1], []
        while at < len(block) and (size := block[at]):
            data += block[at + 1 : (at := at + 1 + size)]
            sizes.append(size)
        if len(set(sizes[:-1])) <= 1:  # or else a whole file's own bytes may pass for the sizes
            holder.covered.add(start + 1 + len(name), end)
    for name, (start, data) in groups.items():
        yield from _files_in(bytes(data), "comment" if name == b"\xfe" else "block", start, budget)


def _joined(holder: Holder, pieces: Sequence[Range], budget: ExpansionBudget) -> bytes:
    budget.spend(sum(end - start for start, end in pieces))
    return b"".join(holder.read(start, end - start) for start, end in pieces)


def _files_in(data: bytes, kind: str, start: int, budget: ExpansionBudget) -> Iterable[Member]:
    if len(data) < _LEAST_BYTES:
        return ()
    budget.spend()
    return named_within(kind, start, all_files_in(BytesIO(data), budget))
