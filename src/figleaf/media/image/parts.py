"""The parts of an image file that a viewer does not show, as members."""

import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import islice
from typing import Any, BinaryIO, cast

from PIL import Image

from figleaf.encoding import ByteStream
from figleaf.media import limits
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import (
    ExpansionBudget,
    Member,
    Members,
    Role,
    TooLarge,
    unpack,
)
from figleaf.media.containers.window import joined
from figleaf.media.contents import ReadErrors
from figleaf.media.errors import Unreadable, describe
from figleaf.media.image import heif, tiff
from figleaf.media.image.animation import refuse_animation
from figleaf.media.image.decode import Still, hides_colours, is_drawn_in_alpha
from figleaf.media.image.psd import open_document
from figleaf.media.image.raw import open_raw
from figleaf.media.image.reader import ANIMATED, identify, load_leniently

_FRAME_GAP_MS = 500
_LEAST_MASK_SIDE = 32
_JPEG_COMPRESSIONS, _JPEG_XL_COMPRESSION = (6, 7, 34892), 52546
_PLAIN_COMPRESSIONS = (1, 5, 8)
_HEIF_RENDERINGS = ("thumbnail", "auxiliary", "poster")
HEIF_BRANDS = rb"....ftyp(?:avi[fs]|hei[cmsx]|hev[cmsx]|mif[123]|msf1)"
_MAY_HAVE_ALPHA = re.compile(
    rb"\x89PNG|GIF8|RIFF....WEBPVP8[LX]|BM.{26}\x20|II[*+]\0|MM\0[*+]"
    rb"|\0\0\x01\0|8BPS|qoif|DDS |\x01\xda|\xff\n|\0\0\0\x0c(?:JXL |jP  )|\xffO\xffQ|"
    + HEIF_BRANDS,
    re.DOTALL,
)
_NO_COMPRESSION = (b"\3\1\3\0\1\0\0\0\1\0", b"\1\3\0\3\0\0\0\1\0\1")  # as TIFF entries


def may_have_alpha(it: Holder) -> object:
    return _MAY_HAVE_ALPHA.match(it.head) or it.suffix == "tga"


def has_plain_thumbnail(it: Holder) -> bool:
    if not it.head.startswith(b"\xff\xd8") or (at := it.head.find(b"Exif\0\0", 0, 1024)) < 0:
        return False
    return _NO_COMPRESSION[it.head[at + 6 : at + 8] == b"MM"] in it.head


def _made(name: str, role: Role, make: Callable[[], BinaryIO]) -> Member:
    """A part that cannot be read costs no other part."""
    try:
        return Member(name, make(), role=role)
    except TooLarge:
        raise
    except Exception as error:  # each library has its own kinds
        return Member(name, Unreadable(f"cannot be read: {describe(error)}", "image"), role=role)


def _copied(
    name: str, role: Role, header: bytes, body: BinaryIO, budget: ExpansionBudget
) -> Member:
    budget.spend()
    stream = cast(ByteStream, joined([BytesIO(header), body]))
    return replace(unpack(name, stream, budget.spend), role=role)


def _as_png(image: Image.Image) -> BinaryIO:
    if image.mode not in ("1", "L", "LA", "RGB", "RGBA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.save(file := BytesIO(), "PNG", compress_level=0 if image.height < 2048 else 1)
    return file


def _read(holder: Holder, start: int, size: int) -> bytes:
    return holder.read(start, min(size, holder.size - start)) if start < holder.size else b""


def under_transparency(holder: Holder, budget: ExpansionBudget) -> Members:
    """Each picture without its transparency, if that hides something, and on white and on black
    if grey does."""
    main = holder.picture
    if isinstance(main, Still) and main.is_whole_file:
        return
    for index, image in _transparent_pictures(holder, budget):
        ending = f"-{index + 1}.png" if index else ".png"
        name = f"under-transparency{ending}"
        if budget.wants(name) and hides_colours(image):
            budget.spend()
            yield _made(name, Role.LAYER, partial(_laid_over, None, image))
        for colour in ("white", "black") if is_drawn_in_alpha(image) else ():
            if budget.wants(name := f"on-{colour}{ending}"):
                budget.spend()
                yield _made(name, Role.LAYER, partial(_laid_over, colour, image))


def _transparent_pictures(
    holder: Holder, budget: ExpansionBudget
) -> Iterator[tuple[int, Image.Image]]:
    """Of an animation, a sample. The file's own verdict tells of any damage or limit."""
    with suppress(Exception):
        image = identify(holder.shared.window(0, holder.size), ("TGA",) * (holder.suffix == "tga"))
        if image is None or not (image.has_transparency_data or image.format in ("TIFF", "HEIF")):
            return
        if image.format == "GIF" and getattr(image, "is_animated", False):
            return  # one transparent colour hides too little to decode it all again
        count, due, total_pixels = _page_count(image), 0.0, 0
        if count > 1 and image.format in ANIMATED:
            refuse_animation(count, image.width * image.height)
        elif (
            count > limits.MAX_PAGES or count * image.width * image.height > limits.MAX_TOTAL_PIXELS
        ):
            return
        for index in range(count):
            budget.report()
            if index or image.format == "HEIF":
                image.seek(index)
            total_pixels += (pixels := image.width * image.height)
            if pixels > limits.MAX_IMAGE_PIXELS or total_pixels > limits.MAX_TOTAL_PIXELS:
                return
            if image.has_transparency_data:
                load_leniently(image, ReadErrors())
                if image.format in ANIMATED:
                    is_due, due = due <= 0, due if due > 0 else _FRAME_GAP_MS
                    due -= float(image.info.get("duration") or 100)
                if image.format not in ANIMATED or is_due:
                    yield index, image


def _page_count(image: Image.Image) -> int:
    return 1 if image.format == "PSD" else getattr(image, "n_frames", 1)


def _laid_over(backdrop: str | None, image: Image.Image) -> BinaryIO:
    still = Still(image, backdrop=backdrop)
    scale = still.decoded.width / still.width
    return _as_png(Image.fromarray(still.render(still.whole, scale)))


def icon_sizes(holder: Holder, budget: ExpansionBudget) -> Members:
    """All but the largest, which is the file's own picture."""
    from PIL.IcoImagePlugin import IcoFile

    try:
        entries = IcoFile(holder.shared.window(0, holder.size)).entry
    except (IndexError, struct.error):  # the file's own verdict tells of it
        return
    seen = {it.offset for it in entries[:1]}
    for it in entries:
        head = _read(holder, it.offset, 4)
        if it.offset in seen or head not in (b"\x89PNG", b"(\0\0\0"):
            continue
        seen.add(it.offset)
        size = min(it.size, holder.size - it.offset)
        entry = (it.width % 256, it.height % 256, it.nb_color, 1, it.bpp, size, 22)
        header = b"" if head == b"\x89PNG" else struct.pack("<HHH3BxHHII", 0, 1, 1, *entry)
        name = f"size-{it.width}x{it.height}.{'ico' if header else 'png'}"
        yield _copied(name, Role.REPEAT, header, holder.shared.window(it.offset, size), budget)


def tiff_subfiles(holder: Holder, budget: ExpansionBudget) -> Members:
    """Those under a TIFF's pages, and a RAW file's previews."""
    try:
        is_raw = open_raw(holder.shared.window(0, holder.size), holder.head) is not None
    except Unreadable:
        is_raw = True
    for number, it in enumerate(tiff.subfiles(partial(_read, holder)), 1):
        is_plain = it.directory.value(tiff.Tag.COMPRESSION) in _PLAIN_COMPRESSIONS
        is_preview = it.directory.value(tiff.Tag.BITS) in ((8, 16) if is_plain else (8,))
        if not it.is_sensor_data and (is_preview if is_raw else not it.is_page):
            role = Role.REPEAT if is_raw or it.is_reduced else Role.LAYER
            role = role if holder.picture else Role.EMBEDDED  # then it is all that was judged
            yield from _subfile(holder, budget, it, f"directory-{number}", role, 0)


def exif_thumbnail(holder: Holder, budget: ExpansionBudget) -> Members:
    """One that is no JPEG, as older cameras write it. A search finds the others."""
    base = holder.head.index(b"Exif\0\0") + 6
    for it in list(islice(tiff.subfiles(partial(_read, holder), base), 2))[1:]:
        yield from _subfile(holder, budget, it, "thumbnail", Role.EMBEDDED, base)


def _subfile(
    holder: Holder, budget: ExpansionBudget, it: tiff.Subfile, name: str, role: Role, base: int
) -> Members:
    pieces = it.pieces() if it.pixels else []
    budget.spend(8 * len(pieces))
    if not (stored := [(at, at + size) for at, size in pieces if size]):
        return
    start, end = min(stored)[0], max(last for _, last in stored)
    compression = it.directory.value(tiff.Tag.COMPRESSION)
    is_whole_file = len(pieces) == 1 and tiff.Tag.JPEG_TABLES not in it.directory.tags
    if is_whole_file and compression in _JPEG_COMPRESSIONS:  # which a search finds
        return
    budget.spend_pixels(min(it.pixels, limits.MAX_IMAGE_PIXELS))
    body = holder.shared.window(base + start, max(0, min(end, holder.size - base) - start))
    if is_whole_file and compression == _JPEG_XL_COMPRESSION:
        yield _copied(f"{name}.jxl", role, b"", body, budget)
        return
    try:
        header = it.header_for([(max(0, at - start), size) for at, size in pieces])
    except struct.error:
        yield Member(f"{name}.tif", Unreadable("its tags are damaged or too large", "image"))
    else:
        yield _copied(f"{name}.tif", role, header, body, budget)


def heif_items(holder: Holder, budget: ExpansionBudget) -> Members:
    try:
        items = heif.Items(partial(_read, holder), holder.size)
    except EOFError:
        raise Unreadable("its list of pictures is damaged", "image") from None

    def file_of(item: heif.Item) -> BinaryIO:
        parts = items.parts_of(item)
        for part in parts:
            budget.spend(sum(len(box) for _, box in part.properties) + 64)
            budget.spend(sum(size + 16 for _, size in part.extents))
            budget.spend(sum(2 * len(it) for it in part.references.values()))
        return BytesIO(items.file_of(parts))

    for what, item in items.unshown():
        budget.spend()
        if budget.wants(name := f"{what}-{item.number}.{'avif' if items.is_avif else 'heic'}"):
            role = Role.REPEAT if what in _HEIF_RENDERINGS else Role.LAYER
            yield _made(name, role, partial(file_of, item))


def psd_layers(holder: Holder, budget: ExpansionBudget) -> Members:
    """Each layer's own pixels and its mask, whatever hides them."""
    try:
        document = open_document(holder.shared.window(0, holder.size))
        layers = [it for it in document.descendants() if it.has_pixels() or it.has_mask()]
    except Exception as error:
        raise Unreadable(f"its layers cannot be read: {describe(error)}", "image") from error
    limits.refuse_over(limits.MAX_PAGES, len(layers), "layers", "image")

    def file_of(part: Any) -> BinaryIO:
        budget.spend_pixels(part.width * part.height)
        return _as_png(part.topil())

    role = Role.LAYER if len(layers) > 1 else Role.REPEAT
    for number, layer in enumerate(layers, 1):
        parts: dict[str, Any] = {f"layer-{number}.png": layer} if layer.has_pixels() else {}
        if layer.mask and min(layer.mask.size) >= _LEAST_MASK_SIDE:
            parts[f"mask-{number}.png"] = layer.mask
        for name, part in parts.items():
            budget.spend()
            if budget.wants(name):
                yield _made(name, role, partial(file_of, part))
