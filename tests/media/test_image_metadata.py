"""Pictures in compressed or split metadata, and in pixel data that a PNG does not use."""

import base64
import random
import struct
import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
from image_support import saved, with_thumbnail
from PIL import Image
from support import CUP, FACE

from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget
from figleaf.media.containers.registry import container_in
from figleaf.media.errors import Unreadable
from figleaf.media.seek import still_at
from figleaf.scanning.unpacking import item_named

MAIN = Image.fromarray(CUP)
PNG, JPEG, GIF = (saved(MAIN, it) for it in ("PNG", "JPEG", "GIF"))
HIDDEN = saved(Image.fromarray(FACE), "JPEG", quality=90)
THUMBNAIL = saved(MAIN.resize((160, 96)), "JPEG")


def chunk(kind, data):
    return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)


def png_with(kind, data):
    return PNG[:-12] + chunk(kind, data) + PNG[-12:]


def xmp(picture):
    return b"<x:xmpmeta><xmpGImg:image>%b</xmpGImg:image></x:xmpmeta>" % base64.b64encode(picture)


def raw_profile(data):
    return f"\nxmp\n{len(data):8}\n{data.hex(chr(10), -36)}\n".encode()


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def jpeg_with(marker, data, header=lambda _: b""):
    bodies = (header(number) + it for number, it in enumerate(pieces(data, 1500), 1))
    segments = (struct.pack(">BBH", 0xFF, marker, len(it) + 2) + it for it in bodies)
    return JPEG[:20] + b"".join(segments) + JPEG[20:]


def gif_with(opening, data):
    blocks = b"".join(bytes([len(it)]) + it for it in pieces(data, 255))
    return GIF[:-1] + opening + blocks + b"\0;"


def jpeg_xl_with(packed):
    data = bytes(imagecodecs.jpegxl_encode(CUP, effort=1, usecontainer=True))
    return data + (len(packed) + 12).to_bytes(4) + b"brobxml " + packed


def recompressed(jpeg):
    return bytes(imagecodecs.jpegxl_encode_jpeg(jpeg))


HOLDERS = {
    "zTXt.png": lambda it: png_with(b"zTXt", b"Comment\0\0" + zlib.compress(base64.b64encode(it))),
    "iTXt.png": lambda it: png_with(b"iTXt", b"XMP\0\1\0en\0\0" + zlib.compress(xmp(it))),
    "iCCP.png": lambda it: png_with(b"iCCP", b"icc\0\0" + zlib.compress(bytes(300) + it)),
    "stored.png": lambda it: png_with(b"iCCP", b"icc\0\0" + zlib.compress(it, 0)),
    "profile.png": lambda it: png_with(
        b"zTXt", b"Raw profile type xmp\0\0" + zlib.compress(raw_profile(xmp(it)))
    ),
    "plain-profile.png": lambda it: png_with(
        b"tEXt", b"Raw profile type 8bim\0" + raw_profile(b"8BIM" + it)
    ),
    "after-stream.png": lambda it: png_with(b"IDAT", it),
    "brob.jxl": lambda it: jpeg_xl_with(imagecodecs.brotli_encode(xmp(it))),
    "exif.jxl": lambda it: recompressed(with_thumbnail(MAIN, it)),
    "trailer.jxl": lambda it: recompressed(JPEG + it),
    "comments.jxl": lambda it: recompressed(jpeg_with(0xFE, it)),
    "comments.jpg": lambda it: jpeg_with(0xFE, it),
    "base64.jpg": lambda it: jpeg_with(0xFE, base64.b64encode(it)),
    "maker.jpg": lambda it: jpeg_with(0xE5, it, lambda _: b"Maker\0"),
    "icc.jpg": lambda it: jpeg_with(0xE2, it, lambda n: b"ICC_PROFILE\0%c\x20" % n),
    "comment.gif": lambda it: gif_with(b"!\xfe", it),
    "application.gif": lambda it: gif_with(b"!\xff\x0bICCRGBG1012", bytes(128) + it),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_a_picture_in_metadata_is_judged_and_found_again(scan, tmp_path, name):
    (path := tmp_path / name).write_bytes(HOLDERS[name](HIDDEN))
    whole = scan(path)
    (member,) = (it for it in whole.files if it.path != str(path))
    assert (member.status, member.flagged, whole.status, whole.flagged) == ("ok", True) * 2
    assert item_named(member.path).opened().read().startswith(HIDDEN)


@pytest.mark.parametrize("name", HOLDERS)
def test_a_thumbnail_of_the_main_picture_gives_no_result(scan, name):
    result = scan(HOLDERS[name](THUMBNAIL))
    assert (result.status, result.flagged, result.members) == ("ok", False, None)


def with_height(png, height):
    return png[:8] + chunk(b"IHDR", png[16:20] + height.to_bytes(4) + png[24:29]) + png[33:]


@pytest.mark.parametrize(("lower", "flagged"), [(FACE, True), (CUP, False)], ids=["face", "cup"])
@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_rows_below_the_declared_height_are_judged(scan, mode, lower, flagged):
    tall = saved(Image.fromarray(np.vstack([CUP, lower])).convert(mode, dither=0, palette=1), "PNG")
    result = scan(with_height(tall, len(CUP)))
    assert (result.status, result.flagged) == ("ok", flagged)


def test_unused_pixel_data_that_cannot_be_read_is_not_clean(scan):
    result = scan(png_with(b"IDAT", random.Random(1).randbytes(500)))
    assert result.flagged is None
    assert "500 bytes of pixel data are no part of the picture" in result.reason
    assert scan(png_with(b"IDAT", bytes(500))).flagged is False


def test_a_later_frame_may_have_unused_data_too(scan):
    png = saved(MAIN, "PNG", save_all=True, append_images=[MAIN.rotate(5)], duration=100)
    at = png.rindex(b"fdAT")
    number = int.from_bytes(png[at + 4 : at + 8]) + 1
    assert scan(png).flagged is False
    assert scan(png[:-12] + chunk(b"fdAT", number.to_bytes(4) + HIDDEN) + png[-12:]).flagged


@pytest.mark.parametrize("level", [0, 1, 9])
def test_an_ordinary_png_is_inflated_once(level):
    assert still_at(BytesIO(saved(MAIN, "PNG", compress_level=level)), "", 0).is_whole_file


def test_metadata_that_expands_without_end_is_not_clean(scan):
    png = png_with(b"iCCP", b"icc\0\0" + zlib.compress(bytes(100 << 20), 1))
    brob = jpeg_xl_with(imagecodecs.brotli_encode(bytes(100 << 20), level=2))
    assert [scan(it).flagged for it in (png, brob)] == [None, None]


@pytest.mark.parametrize("name", HOLDERS)
def test_damage_raises_nothing_unexpected(name):
    generator, whole = random.Random(name), HOLDERS[name](THUMBNAIL)
    for _ in range(6):
        data = bytearray(whole[: generator.choice([None, generator.randrange(40, len(whole))])])
        for _ in range(4):
            data[generator.randrange(-min(len(data), 4000), min(len(data), 600))] ^= 1
        if container := container_in(Holder(BytesIO(data), name)):
            try:
                members = list(container.members(ExpansionBudget(len(data), lambda _: None)))
            except Unreadable:
                continue
            assert len(members) < 5
