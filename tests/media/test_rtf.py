"""RTF documents and Windows metafiles."""

import base64
import struct
from contextlib import suppress
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import CUP, FACE
from text_support import CAKE, WALK

from figleaf.media.errors import Unreadable
from figleaf.media.text.rtf import Parser
from figleaf.scanning.unpacking import item_named


def saved(pixels, form="JPEG", mode="RGB"):
    Image.fromarray(pixels).convert(mode).save(file := BytesIO(), form)
    return file.getvalue()


def document(*parts):
    body = b"".join(it if isinstance(it, bytes) else it.encode() for it in parts)
    return rb"{\rtf1\ansi{\fonttbl{\f0 Arial;}{\f1\fcharset204 Arial;}}" + body + b"}\r\n"


def picture(kind, data):
    lines = "\r\n".join(data.hex()[at : at + 127] for at in range(0, 2 * len(data), 127))
    return rf"{{\pict{{\*\picprop{{\sp{{\sn a}}{{\sv 0}}}}}}\{kind}{{\*\blipuid 0abc}}{lines}}}"


def wmf(pixels=None, lines=0):
    records = lines * struct.pack("<IH2h", 5, 0x0213, 9, 9)
    if pixels is not None:
        bitmap = saved(pixels, "DIB")
        records += struct.pack("<IH22x", 14 + len(bitmap) // 2, 0x0F43) + bitmap
    return struct.pack("<3H12x", 1, 9, 0x300) + records + struct.pack("<IH", 3, 0)


def emf(pixels):
    bitmap = saved(pixels, "DIB")
    record = struct.pack("<II40x4I16x", 81, 80 + len(bitmap), 80, 40, 120, len(bitmap) - 40)
    header = struct.pack("<II32x4s44x", 1, 88, b" EMF")
    return header + record + bitmap + struct.pack("<II12x", 14, 20)


def counted(data):
    return len(data).to_bytes(4, "little") + data


def embedded(kind, data):
    fields = struct.pack("<II", 0x501, 2) + counted(kind + b"\0") + bytes(8) + counted(data)
    return rf"{{\object\objemb{{\*\objdata {fields.hex()}0105000000000000}}}}"


def package(data):
    names = b"\2\0a.jpg\0C:\\a.jpg\0\0\0\3\0" + counted(b"C:\\a.jpg\0")
    return embedded(b"Package", names + counted(data))


def parsed(source):
    parser = Parser(lambda start, size: source[start : start + size])
    try:
        blobs = [blob.file.seek(0) or blob.file.read() for blob in parser.blobs()]
        parser.prose.file.seek(0)
        return parser.prose.file.read().decode("utf-8-sig"), blobs
    finally:
        parser.close()


PIECES = r"{ } \ \' \* \pict \bin \u \uc \f \cpg \sp 7 -3 e9"
HOLDERS = {
    "jpeg": lambda it: picture("jpegblip", saved(it)),
    "png": lambda it: picture("pngblip", saved(it, "PNG")),
    "binary": lambda it: rb"{\pict\jpegblip\bin%d %b}" % (len(saved(it)), saved(it)),
    "bitmap": lambda it: picture("dibitmap0", saved(it, "DIB", "P")),
    "wmf": lambda it: picture("wmetafile8", wmf(it)),
    "emf": lambda it: picture("emfblip", emf(it)),
    "package": lambda it: package(saved(it)),
    "paintbrush": lambda it: embedded(b"PBrush", saved(it, "BMP")),
    "unknown destination": lambda it: rf"{{\*\unknown {saved(it).hex()}}}",
    "html": lambda it: (
        rb'\fromhtml1{\*\htmltag <html><img src="data:;base64,%b">}' % base64.b64encode(saved(it))
    ),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_pictures_and_objects_are_judged(scan, holder):
    assert scan(document(HOLDERS[holder](FACE), WALK)).flagged
    result = scan(document(HOLDERS[holder](CUP), WALK))
    assert (result.status, result.flagged) == ("ok", False)


def test_a_member_can_be_found_again(scan, tmp_path):
    (tmp_path / "a.rtf").write_bytes(document(package(saved(CUP)), package(saved(FACE))))
    worst = scan(tmp_path / "a.rtf").files[0]
    assert worst.path.endswith("a.rtf!/object-2/a.jpg")
    item = item_named(worst.path)
    item.file.seek(0)
    assert item.file.read() == saved(FACE)
    item.close()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (r"caf\'e9 {\b bo}ld\par\{a\}\~b", "caf\u00e9 bold\n{a} b"),
        (r"{\f1\'e4\'e0}\'e4", "\u0434\u0430\u00e4"),
        (r"\ansicpg932 \'82\'a0\'83\\", "\u3042\u30bd"),
        (r"\u8364?a{\uc2\u8364\'80\'80b}\uc0\u-10179\u-8704 c", "\u20aca\u20acb\U0001f600c"),
        (r"a{\*\unknown b{\c d}}{\field{\*\fldinst e}{\fldrslt f}}", "af"),
        (r"{\shp{\*\shpinst{\sp{\sn a}}{\shptxt b}}}c", "b\nc"),
        (r"\fromhtml1{\*\htmltag <p>}\htmlrtf a\htmlrtf0 b", "<p>b"),
    ],
)
def test_words_are_read_as_they_are_shown(source, words):
    assert parsed(document(source)) == (words, [])


@pytest.mark.parametrize("form", ["{}", r"{{\*\annotation {}}}", r"{{\*\unknown {}}}", "}}{}"])
def test_words_are_judged_wherever_they_stand(baking, form):
    assert baking.scan(document(WALK, r"\par ", form.format(CAKE))).flagged


def test_a_metafile_that_repeats_a_picture_is_judged_by_its_bitmaps(scan):
    def shown_twice(metafile):
        fallback = r"{\nonshppict" + picture("wmetafile8", metafile) + "}"
        return scan(document(r"{\*\shppict", HOLDERS["jpeg"](CUP), "}", fallback))

    result = shown_twice(wmf(CUP, lines=500))
    assert result.flagged is False and len(result.files) == 1
    assert shown_twice(wmf(FACE)).flagged and shown_twice(wmf() + saved(FACE)).flagged


@pytest.mark.parametrize(
    "source",
    [
        document(WALK, picture("wmetafile8", wmf(lines=3))),
        document(WALK, picture("wmetafile8", wmf(CUP, lines=500))),
        document(WALK, r"{\nonshppict", picture("wmetafile8", wmf(lines=3)), "}"),
        document(WALK, picture("wbitmap0", bytes(range(256)))),
        document(WALK, picture("jpegblip", saved(CUP)[:2000])),
        document(WALK, "{" * 20_000),
        document(WALK)[:-3],
        wmf(CUP)[:-2000],
    ],
    ids=lambda it: str(len(it)),
)
def test_what_cannot_be_judged_is_not_clean(scan, source):
    assert scan(source).flagged is None


@given(st.integers(65_400, 65_600), st.binary(min_size=1, max_size=99))
def test_it_does_not_matter_where_a_block_ends(place, data):
    binary = rb"{\pict\bin%d %b}" % (len(data), data)
    source = document("\n" * place, r"\u8364\'80\\", binary, picture("pngblip", data), "a")
    assert parsed(source) == ("\u20ac\\a", [data, data])


@given(st.lists(st.sampled_from(PIECES.split())))
def test_mangled_documents_give_no_more_than_they_hold(pieces):
    with suppress(Unreadable):
        words, blobs = parsed(source := document(*pieces))
        assert len(words) + sum(map(len, blobs)) < len(source)
