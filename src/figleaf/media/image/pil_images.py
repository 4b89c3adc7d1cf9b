"""A caller's PIL image. It is never moved to another frame, which would undo changes to it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from typing import BinaryIO, TypeAlias

from PIL import Image

from figleaf.fileio import open_regular
from figleaf.media import limits
from figleaf.media.contents import Contents, Progress, ReadErrors
from figleaf.media.errors import Unreadable, describe
from figleaf.media.file_objects import whole_file
from figleaf.media.image.decode import Still, hides_colours, is_drawn_in_alpha
from figleaf.media.image.reader import identify, open_image
from figleaf.media.limits import refuse_over

PillowImage: TypeAlias = Image.Image

_BAND_ROWS = 256


@contextmanager
def file_behind(image: Image.Image) -> Iterator[BinaryIO | None]:
    """The file that it was opened from, if that can still be had."""
    with ExitStack() as stack:
        file: BinaryIO | None
        found, name = None, getattr(image, "filename", "")
        with suppress(Exception):  # closed, gone, or no longer readable
            if (own := _open_file_of(image)) is not None:
                file = stack.enter_context(whole_file(own))
            elif _is_loaded(image) and name and (file := open_regular(name)):
                stack.enter_context(file)
            else:
                file = None
            if file and (again := identify(file, ())) and again.format == image.format:
                found = file
        yield found


def is_as_in(file: BinaryIO, image: Image.Image) -> bool:
    """Whether the caller has left its pixels as they are in the file."""
    if not _is_loaded(image) or getattr(image, "tile", None):  # or has yet to load this frame
        return True
    with suppress(Exception):
        if again := identify(file, ()):
            if _may_have_frames(image):
                again.seek(image.tell())
            return sorted(again.size) == sorted(image.size) and _are_equal(again, image)
    return False


def _are_equal(first: Image.Image, second: Image.Image) -> bool:
    """Band by band, so that neither is copied whole."""
    first.load()
    own, other = (
        (it.mode, it.size, it.getpalette(), it.info.get("transparency")) for it in (first, second)
    )
    width, height = first.size
    bands = ((0, top, width, min(top + _BAND_ROWS, height)) for top in range(0, height, _BAND_ROWS))
    return own == other and all(
        first.crop(it).tobytes() == second.crop(it).tobytes() for it in bands
    )


def open_pixels(image: Image.Image, file: BinaryIO | None, progress: Progress) -> Contents:
    """With whatever its transparency hides or draws. `file` has its other frames."""
    refuse_over(limits.MAX_IMAGE_PIXELS, image.width * image.height, "pixels", "image")
    if not image.width or not image.height:
        raise Unreadable("the image has no pixels", "image")
    try:
        image.load()
        shown = image.convert("LA") if image.mode == "La" else image
        stills = [(image.tell(), Still(shown))]
        if hides_colours(shown):
            stills.append((image.tell(), Still(shown, is_opaque=True)))
        if is_drawn_in_alpha(shown):
            stills += [(image.tell(), Still(shown, backdrop=it)) for it in ("white", "black")]
    except Exception as error:  # Pillow's readers raise nearly anything on bad bytes
        is_closed = _open_file_of(image) is None and not _is_loaded(image)
        why = "it was closed" if is_closed else describe(error)
        raise Unreadable(f"the image cannot be read: {why}", "image") from error
    if file is not None and _may_have_frames(image) and (contents := open_image(file, progress)):
        contents.stills = chain(stills, contents.stills)
        return contents
    errors = ReadErrors()
    if _may_have_frames(image):
        errors.add("any other frames cannot be read; pass the file, or the image as it is opened")
    return Contents([], [(0, still) for _, still in stills], errors)


def _is_loaded(image: Image.Image) -> bool:
    try:
        return image.im is not None
    except (AssertionError, ValueError):  # not yet, and no longer
        return False


def _may_have_frames(image: Image.Image) -> bool:
    if image.format == "GIF":  # asking it would move it
        return bool(vars(image).get("is_animated", True))
    return image.format != "PSD" and bool(getattr(image, "is_animated", False))


def _open_file_of(image: Image.Image) -> BinaryIO | None:
    for name in ("_fp", "fp"):  # formats with frames keep it under the first
        with suppress(AttributeError, ValueError):
            file: BinaryIO = getattr(image, name)
            if not file.closed:
                return file
    return None
