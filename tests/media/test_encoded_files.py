"""Pictures and other files that are written into text as base64, hex or uuencode."""

import base64
import binascii
import html
import json
import quopri
import random
import zipfile
from io import BytesIO
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import CUP, FACE
from text_support import CAKE, WALK, quoted

from figleaf.media.text.encoded import BLOCK_BYTES, runs_in
from figleaf.scanning.unpacking import item_named


def saved(pixels, form="JPEG"):
    Image.fromarray(pixels).save(file := BytesIO(), form)
    return file.getvalue()


def b64(data):
    return base64.b64encode(data).decode()


def wrapped(text, width, gap):
    return gap.join(text[at : at + width] for at in range(0, len(text), width))


def url(data):
    return f"data:image/jpeg;base64,{b64(data)}"


def uuencoded(data):
    lines = (binascii.b2a_uu(data[at : at + 45]).decode() for at in range(0, len(data), 45))
    return f"begin 644 a\n{''.join(lines)}`\nend"


def files_in(text):
    return [b"".join(run.decoded(at)) for run in runs_in([text]) for at in run.parts.values()]


PORTRAIT, COFFEE = saved(FACE), saved(CUP)
NOISE = random.Random(0).randbytes(3000)
FORMS = {
    "capitals": lambda it: f"DATA:IMAGE/PNG;BASE64,{b64(it)}",
    "vcard": lambda it: wrapped(f"PHOTO;ENCODING=b:{b64(it)}", 74, "\r\n ") + "\r\nEND:VCARD",
    "quoted reply": lambda it: "> " + wrapped(b64(it), 72, "\n> "),
    "comment": lambda it: "// " + wrapped(b64(it), 64, "\n// "),
    "json": lambda it: json.dumps(wrapped(url(it), 76, "\n")).replace("/", "\\/"),
    "json twice": lambda it: json.dumps(json.dumps(url(it)).replace("+", "\\u002b")),
    "notebook": lambda it: json.dumps(base64.encodebytes(it).decode().splitlines(True), indent=1),
    "script": lambda it: '"' + wrapped(url(it), 60, '" +\n  "').replace("/", "\\x2f") + '"',
    "entities": lambda it: html.escape(wrapped(url(it), 76, "&#10;").replace("+", "&#x2B;")),
    "percent twice": lambda it: quote(quote(url(it), safe="")),
    "quoted-printable": lambda it: quopri.encodestring(f'src="{url(it)}">'.encode()).decode(),
    "url-safe": lambda it: base64.urlsafe_b64encode(it).decode().rstrip("="),
    "glued": lambda it: f"photo{b64(it)}",
    "hex": lambda it: wrapped(it.hex().upper(), 64, "\n"),
    "spaced hex": lambda it: wrapped(it.hex(" ") + " ", 48, "\n"),
    "bytea": lambda it: f"1\t\\\\x{it.hex()}",
    "array": lambda it: "{" + wrapped("".join(f"0x{byte:02x}, " for byte in it), 72, "\n ") + "}",
    "uuencode": uuencoded,
    "buffer": lambda it: json.dumps({"type": "Buffer", "data": list(it)}, separators=",:"),
    "indented numbers": lambda it: json.dumps(json.dumps(list(it), indent=4)),
    "signed numbers": lambda it: str([(byte ^ 128) - 128 for byte in it]),
    "typed array": lambda it: json.dumps(dict(enumerate(it))),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_is_decoded_exactly_however_it_is_written(form):
    for data in (PORTRAIT[:3000], PORTRAIT[:3001], PORTRAIT[:3002]):
        text = f"{WALK}\n\n{FORMS[form](data)}\n\n{WALK}"
        for encoding in ("utf-8", "utf-16", "utf-16-be"):
            assert files_in(text.encode(encoding)) == [data]


@settings(max_examples=40)
@given(
    st.integers(0, 10**6),
    st.integers(4, 200),
    st.sampled_from(["\n", "\r\n", "\r", "\n\t\t", "\r\n ", "\\n", "&#13;\n"]),
    st.integers(BLOCK_BYTES - 3000, BLOCK_BYTES + 100),
)
def test_neither_the_wrapping_nor_the_place_matters(seed, width, gap, place):
    chooser = random.Random(seed)
    data = PORTRAIT[:20] + chooser.randbytes(chooser.randrange(1000, 4000))
    text = f'{(WALK * 1000)[:place]}<a b="{wrapped(b64(data), width, gap)}">{WALK * 50}'
    assert files_in(text.encode()) == [data]


@settings(max_examples=15)
@given(st.integers(0, BLOCK_BYTES + 100), st.sampled_from([None, 2]))
def test_a_list_of_numbers_is_decoded_across_blocks(place, indent):
    data = PORTRAIT[:20] + 12 * NOISE
    lists = json.dumps([list(data), list(NOISE), list(data[:999])], indent=indent)
    assert files_in(f"{(WALK * 1000)[:place]} {lists}".encode()) == [data, data[:999]]


def test_a_picture_in_a_list_of_numbers_is_judged(scan):
    for picture, is_flagged in ((PORTRAIT, True), (COFFEE, False)):
        assert scan(json.dumps({"a": WALK, "b": list(picture)}).encode()).flagged is is_flagged


@pytest.mark.parametrize("extra", [b"", b"\0", b"\0\0"])
@pytest.mark.parametrize("padding", ["", "="])
def test_two_runs_back_to_back_are_both_judged(scan, extra, padding):
    result = scan(f"{b64(COFFEE + extra).rstrip(padding)}{b64(PORTRAIT)}".encode())
    assert result.flagged and sum(it.kind == "image" for it in result.files) == 2


def test_a_picture_is_a_member_that_can_be_found_again(scan, tmp_path):
    page = f'<html><p>{WALK}</p><img src="{url(COFFEE)}"><a href="{url(PORTRAIT)}"></html>'
    (tmp_path / "a.html").write_text(page)
    result = scan(tmp_path / "a.html")
    assert (result.status, result.flagged) == ("ok", True)
    offsets = [(it.flagged, it.offset) for it in result.files]
    assert offsets == [(True, page.index(b64(PORTRAIT))), (False, page.index(b64(COFFEE)))]
    item = item_named(result.files[0].path)
    item.file.seek(0)
    assert item.file.read() == PORTRAIT
    item.close()


def zipped(data):
    with zipfile.ZipFile(file := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.jpg", data)
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        zipped(PORTRAIT),
        NOISE[:1001] + PORTRAIT,
        f'<svg xmlns="a"><image href="{url(saved(FACE, "PNG"))}"/></svg>'.encode(),
        json.dumps({"a": b64(PORTRAIT)}).encode(),
    ],
    ids=["archive", "further in", "drawing", "twice"],
)
def test_a_run_that_holds_a_picture_is_a_member(scan, data):
    assert scan(f"{WALK}\n\n{b64(data)}".encode()).flagged


@pytest.mark.parametrize("encoding", ["ascii", "utf-16-le"])
def test_a_run_is_found_in_a_binary_file(scan, encoding):
    assert scan(bytes(9) + 30 * NOISE + url(PORTRAIT).encode(encoding) + NOISE).flagged


@pytest.mark.parametrize(
    "text",
    [
        f'<html><img src="{url(COFFEE)}"></html>',
        f"# Notes\n\n{WALK} ![]({url(COFFEE)}) {WALK}",
        f"<html><style>a {{src: url(data:font/woff2;base64,{b64(b'wOF2' + NOISE)})}}</style>{WALK}",
        f'<html><link integrity="sha512-{b64(NOISE[:64])}">{WALK}</html>',
        f"{WALK}\n\n{wrapped(b64(bytes.fromhex('308203e8308202') + NOISE[:999]), 64, chr(10))}",
    ],
    ids=["picture alone", "picture", "font", "hash", "certificate"],
)
def test_what_is_harmless_leaves_a_text_clean(scan, text):
    result = scan(text.encode())
    assert (result.status, result.flagged) == ("ok", False)


@pytest.mark.slow
@pytest.mark.parametrize("place", [6, 30, 70, 700, 4001])
@pytest.mark.parametrize("stray", ["!", "\u00e9 ", "..."])
@pytest.mark.parametrize("label", ["", "data:image/jpeg;base64,"])
def test_a_damaged_run_is_not_clean(scan, place, stray, label):
    run = b64(COFFEE)
    page = f'<html><p>{WALK}</p><img src="{label}{run[:place]}{stray}{run[place + 1 :]}"></html>'
    assert scan(page.encode()).flagged is not False


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_words_around_a_run_keep_their_offsets(baking, encoding):
    text = f"The caf\u00e9 is shut. {WALK}\n{wrapped(b64(COFFEE), 76, chr(10))}\n{CAKE}\n\n{WALK}"
    result = baking.scan(text.encode(encoding))
    assert result.status == "ok" and quoted(text, result) == [CAKE]


def test_a_drawing_is_not_clean_but_its_words_and_pictures_are_judged(scan, baking):
    drawing = '<svg xmlns="a"><path d="M0 0L9 9"/>{}</svg>'
    assert scan(drawing.format(f'<image href="{url(PORTRAIT)}"/>').encode()).flagged
    assert scan(drawing.format(f'<image href="{url(COFFEE)}"/>').encode()).flagged is None
    assert baking.scan(drawing.format(f"<text>{CAKE}</text>").encode()).flagged


def test_markup_past_the_limit_still_gives_its_pictures(scan, monkeypatch):
    monkeypatch.setattr("figleaf.media.text.reader.MAX_MARKUP_BYTES", 10_000)
    result = scan(f"<?xml version='1.0'?><a b='{WALK * 200}' c='{b64(PORTRAIT)}'/>".encode())
    assert (result.status, result.flagged) == ("partial", True) and "limit" in result.reason


def test_a_flood_of_runs_is_refused(scan, monkeypatch):
    monkeypatch.setattr("figleaf.media.text.encoded._FREE_CANDIDATES", 10)
    result = scan(f'"{b64(PORTRAIT[:100])}",'.encode() * 60)
    assert result.flagged is None and "too many encoded files" in result.reason


@pytest.mark.parametrize("form", FORMS)
def test_a_string_with_a_picture_in_it_is_not_clean(shipped, form):
    for data in (saved(CUP[:8, :8], "PNG"), COFFEE):
        text = f"{WALK} {WALK}\n" * 200 + FORMS[form](data)
        assert shipped.scan_text(text).flagged is None
        assert shipped.scan_text(f"{WALK} {FORMS[form](data)}").flagged is None


def with_xmp(jpeg, picture, segment_bytes):
    xmp = f'<x:xmpmeta><rdf:Description GImage:Data="{b64(picture)}"/></x:xmpmeta>'.encode()
    segments = b""
    for at in range(0, len(xmp), segment_bytes):
        body = b"http://ns.adobe.com/xmp/extension/\0" + b"0F" * 16 + len(xmp).to_bytes(4)
        body += at.to_bytes(4) + xmp[at : at + segment_bytes]
        segments += b"\xff\xe1" + (len(body) + 2).to_bytes(2) + body
    return jpeg[:2] + segments + jpeg[2:]


@pytest.mark.parametrize("segment_bytes", [9001, 65400])
def test_a_picture_in_a_photos_xmp_is_found(scan, segment_bytes):
    (found,) = scan(with_xmp(COFFEE, saved(FACE, "PNG"), segment_bytes)).files
    assert (found.status, found.flagged) == ("ok", True)
    repeated = scan(with_xmp(COFFEE, COFFEE, segment_bytes))
    assert (repeated.flagged, repeated.members) == (False, None)


@pytest.mark.parametrize(
    "as_url",
    [
        lambda data: f"data:,{quote(data)}",
        lambda data: "data:image/png," + "".join(f"%{byte:02x}" for byte in data),
        lambda data: url(data).replace("base64,i", "base64,i "),
    ],
    ids=["percent", "all escaped", "a space"],
)
def test_other_data_urls_that_browsers_load_are_read(scan, as_url):
    def page(pixels):
        return f'<html><p>{WALK}</p><img src="{as_url(saved(pixels, "PNG"))}"></html>'.encode()

    assert [(it.status, it.flagged) for it in scan(page(FACE)).files] == [("ok", True)]
    assert scan(page(CUP)).flagged is False
    assert files_in(page(CUP)) == [saved(CUP, "PNG")]
