"""The pictures on a PDF's page: as they are stored, and as the page shows them."""

import hashlib
from io import BytesIO

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from figleaf.media.containers.members import ExpansionBudget, Member, Members, Role
from figleaf.media.errors import Unreadable

_RENDERED_SIDE = 1024
SMALLEST_SIDE = 24  # bullets, rules and the slices of a larger picture are only rendered
_MOST_COMPARED = 200
_TOUCHING_POINTS = 1.0
_STORED_AS_FILES = {"DCTDecode": "jpg", "JPXDecode": "jp2"}


def identity(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def is_new(data: bytes, seen: set[bytes]) -> bool:
    """And adds it to `seen`."""
    count = len(seen)
    seen.add(identity(data))
    return len(seen) > count


def page_pictures(
    page: pdfium.PdfPage, stem: str, seen: set[bytes], budget: ExpansionBudget
) -> Members:
    """`seen` holds the pictures of earlier pages, which are not given again."""
    objects = list(page.get_objects())
    pictures = [item for item in objects if item.type == raw.FPDF_PAGEOBJ_IMAGE]
    places = [_place(picture) for picture in pictures]
    is_whole = not page.get_rotation() and not _any_touch(places)
    judged = [item for item in objects if item.type == raw.FPDF_PAGEOBJ_TEXT]
    for number, (picture, place) in enumerate(zip(pictures, places, strict=True), 1):
        if min(picture.get_px_size()) < SMALLEST_SIDE:
            continue
        if is_whole and place.a > 10 * abs(place.b) and place.d > 10 * abs(place.c):  # upright
            judged.append(picture)
        if is_new(picture.get_data(), seen):
            yield extract(picture, f"{stem}-picture-{number}", budget)
    drawn = sum(item.type != raw.FPDF_PAGEOBJ_FORM for item in objects) - len(judged)
    if drawn or raw.FPDFPage_GetAnnotCount(page):
        for item in judged:
            raw.FPDFPageObj_SetIsActive(item, False)
        bitmap = page.render(_RENDERED_SIDE / max(page.get_size()))
        yield Member(f"{stem}.bmp", as_file(bitmap), role=Role.RENDERED_PAGE)


def _place(picture: pdfium.PdfImage) -> pdfium.PdfMatrix:
    matrix, form = picture.get_matrix(), picture.container
    while form is not None:
        matrix, form = matrix.multiply(form.get_matrix()), form.container
    return matrix


def _any_touch(places: list[pdfium.PdfMatrix]) -> bool:
    """Printer drivers cut one picture into strips or tiles."""
    if not 1 < len(places) <= _MOST_COMPARED:
        return len(places) > 1
    boxes = np.array([place.on_rect(0, 0, 1, 1) for place in places])
    reaches = (boxes[:, None, :2] <= boxes[None, :, 2:] + _TOUCHING_POINTS).all(axis=2)
    return bool((reaches & reaches.T).sum() > len(places))


def extract(picture: pdfium.PdfImage, stem: str, budget: ExpansionBudget) -> Member:
    width, height = picture.get_px_size()
    try:
        budget.spend()
        budget.spend_pixels(width * height)
        suffix = _STORED_AS_FILES.get("".join(picture.get_filters(skip_simple=True)))
        # The stored bytes keep the hashes of the file that was put in. PDFs invert some CMYK.
        if suffix and not _is_cmyk(picture):
            return Member(f"{stem}.{suffix}", BytesIO(picture.get_data(decode_simple=True)))
        return Member(f"{stem}.bmp", as_file(picture.get_bitmap()))
    except Unreadable as refusal:
        return Member(stem, refusal)
    except pdfium.PdfiumError:
        return Member(stem, Unreadable("damaged or unsupported image", "image"))


def _is_cmyk(picture: pdfium.PdfImage) -> bool:
    return bool(picture.get_metadata().colorspace == raw.FPDF_COLORSPACE_DEVICECMYK)


def as_file(bitmap: pdfium.PdfBitmap) -> BytesIO:
    file = BytesIO()
    picture = bitmap.to_pil()
    (picture if picture.mode in ("L", "RGB") else picture.convert("RGB")).save(file, "BMP")
    return file
