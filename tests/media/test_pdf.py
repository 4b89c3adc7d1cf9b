"""What a PDF holds besides what its pages show."""

import hashlib
import io
import random
import re
import zlib

import pytest
from container_support import CUP_JPEG, FACE_JPEG, PROSE, TOUR, pdf
from PIL import Image
from support import FACES, results_by_path, run

import figleaf
from figleaf.passwords import read_passwords
from figleaf.scanning.unpacking import item_named

UPRIGHT = (400, 0, 0, 400, 100, 100)
PORTRAIT = Image.open(io.BytesIO(FACE_JPEG)).convert("RGB")
CUP = Image.open(io.BytesIO(CUP_JPEG)).convert("RGB")
FIRST_OBJECT = 4  # that `pdf` gives to a page's picture or content


@pytest.fixture(scope="module")
def scan():
    return figleaf.Scanner(FACES).scan


def stream(entries, data):
    return b"<<%b/Length %d>>\nstream\n%b\nendstream" % (entries, len(data), data)


def picture(image, colours=b"/DeviceRGB"):
    entries = b"/Subtype/Image/Width %d/Height %d/BitsPerComponent 8" % image.size
    return stream(
        entries + b"/Filter/FlateDecode/ColorSpace" + colours, zlib.compress(image.tobytes())
    )


def updated(document, objects):
    """As an editor saves it: the objects are added, and those of the same number stay behind."""
    table, previous = b"xref\n", re.findall(rb"startxref\n(\d+)", document)[-1]
    for number, body in objects.items():
        table += b"%d 1\n%010d 00000 n \n" % (number, len(document))
        document += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    trailer = b"trailer<</Size 99/Root 1 0 R/Prev %b>>\nstartxref\n%d\n%%%%EOF\n"
    return document + table + trailer % (previous, len(document))


def encrypted(document, password):
    """With the 40-bit RC4 of the standard security handler's revision 2."""

    def rc4(key, data):
        box, j = list(range(256)), 0
        for i in range(256):
            j = (j + box[i] + key[i % len(key)]) % 256
            box[i], box[j] = box[j], box[i]
        out, j = bytearray(data), 0
        for at in range(len(out)):
            j = (j + box[i := (at + 1) % 256]) % 256
            box[i], box[j] = box[j], box[i]
            out[at] ^= box[(box[i] + box[j]) % 256]
        return bytes(out)

    padding = bytes.fromhex("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a")
    owner, padded = bytes(32), (password.encode("latin-1") + padding)[:32]
    key = hashlib.md5(padded + owner + b"\xfc\xff\xff\xff" + b"\0").digest()[:5]
    data = bytearray(document)
    for found in re.finditer(rb"(\d+) 0 obj\n[^\n]*/Length (\d+)>>\n?stream\n", document):
        own = hashlib.md5(key + int(found[1]).to_bytes(5, "little")).digest()[:10]
        place = slice(found.end(), found.end() + int(found[2]))
        data[place] = rc4(own, data[place])
    lock = b"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<%b>/U<%b>>>" % tuple(
        it.hex().encode() for it in (owner, rc4(key, padding))
    )
    return (b"/Root 1 0 R" + lock).join(bytes(data).rsplit(b"/Root 1 0 R", 1))


def flagged_in(result):
    return [it.path.rpartition("!/")[2] for it in result.files if it.flagged and not it.members]


@pytest.mark.parametrize("old", [FACE_JPEG, PORTRAIT], ids=["jpeg", "flate"])
def test_a_picture_that_an_update_replaced_is_found(scan, old):
    result = scan(updated(pdf((PROSE, [(old, UPRIGHT)])), {FIRST_OBJECT: picture(CUP)}))
    (found,) = (it for it in result.files if it.flagged)
    assert result.flagged and len(result.files) == 3
    assert found.path.startswith(f"!/offset-{found.offset}.")


def test_words_that_an_update_replaced_are_judged_and_others_only_once(baking_model):
    cake = "Whisk the eggs with sugar, fold in the flour and bake the cake in a hot oven."
    words = stream(b"", b"BT /F 6 Tf 10 780 Td (%b) Tj ET" % PROSE.encode())
    scanner = figleaf.Scanner(model=baking_model)
    result = scanner.scan(updated(pdf((cake, []), (PROSE, [])), {FIRST_OBJECT: words}))
    assert flagged_in(result) == ["revision-1/text.txt"]
    same = scanner.scan(updated(pdf((PROSE, [])), {50: b"<</Title(Signed)>>"}))
    assert [it.path for it in same.files] == ["!/text.txt"] and same.flagged is False


def test_objects_that_no_page_uses_are_decoded_with_what_they_refer_to(scan, tmp_path):
    few = PORTRAIT.quantize(255)
    objects = {
        50: picture(few, b"[/Indexed/DeviceRGB 254 51 0 R]"),
        51: stream(b"", bytes(few.getpalette())),
        52: stream(b"/Type/EmbeddedFile/Filter/FlateDecode", zlib.compress(TOUR)),
        53: picture(CUP.convert("L"), b"/DeviceGray"),  # a mask, which is not worth listing
    }
    (path := tmp_path / "a.pdf").write_bytes(updated(pdf((PROSE, [])), objects))
    result = scan(path)
    assert sorted((it.kind, it.flagged) for it in result.files) == [
        ("image", True),
        ("text", False),
        ("video", True),
    ]
    (video,) = (it for it in result.files if it.kind == "video")
    assert item_named(video.path).opened().read() == TOUR


def test_a_picture_outlasts_its_header_and_the_end_of_the_file(scan):
    document = pdf((PROSE, [(PORTRAIT, UPRIGHT)]))
    assert scan(document.replace(b"4 0 obj", bytes(7))).flagged
    cut = scan(document[: document.index(b"5 0 obj")])
    assert (cut.flagged, cut.status) == (True, "partial")


def test_a_known_password_opens_it_and_is_named_by_its_line(scan, tmp_path):
    small = PORTRAIT.resize((160, 160))
    document = updated(pdf((PROSE, [(CUP_JPEG, UPRIGHT)])), {50: picture(small)})
    (path := tmp_path / "a.pdf").write_bytes(encrypted(document, "s\u00e9same"))
    (known := tmp_path / "known.txt").write_text("one\n\ns\u00e9same \nfour\n", "utf-16")
    assert (scan(path).status, scan(path).file_type) == ("skipped", "encrypted pdf")
    result = figleaf.scan(path, FACES, passwords=known)
    assert result.flagged and [it.password_line for it in result.files] == [3, 3, 3]
    assert "same" not in result.model_dump_json().replace(str(tmp_path), "")
    assert item_named(result.files[0].path, read_passwords(known)).file is not None


def test_past_the_limit_of_revisions_it_is_not_clean(scan):
    document = pdf((PROSE, []))
    for _ in range(21):
        document = updated(document, {50: b"<</Title(Signed)>>"})
    result = scan(document)
    assert result.flagged is None and "20 earlier revisions" in result.reason


@pytest.mark.parametrize("seed", range(12))
def test_no_damage_outside_a_picture_makes_it_clean(scan, seed):
    data, chance = bytearray(pdf((PROSE, [(FACE_JPEG, UPRIGHT)]))), random.Random(seed)
    start = data.index(FACE_JPEG)
    for _ in range(4):
        at = chance.choice([*range(8, start - 8), *range(start + len(FACE_JPEG), len(data))])
        data[at : at + 8] = chance.randbytes(8)
    assert scan(bytes(data)).flagged


@pytest.mark.slow
def test_a_case_keeps_to_its_passwords_and_their_lines(tmp_path):
    def lines(*options):
        done = run("scan", path, "--json", "--policy", FACES, "--case", case, *options)
        assert "unsafe" not in done.stderr
        return [it["password_line"] for it in results_by_path(done.stdout).values() if it["width"]]

    document = updated(pdf((PROSE, [])), {50: picture(PORTRAIT.resize((160, 160)))})
    (path := tmp_path / "a.pdf").write_bytes(encrypted(document, "sesame"))
    case, known = tmp_path / "case.db", tmp_path / "known.txt"
    known.write_text("sesame\n")
    assert lines() == []
    assert lines("--passwords", known) == [1]
    known.write_text("barley\nsesame\n")
    assert lines() == [2]
    assert lines("--effort", "quick") == [2]
    assert run("export", case, "--format", "csv", "--out", known, "--overwrite").returncode == 2
    known.unlink()
    assert "pass --passwords" in run("scan", path, "--case", case).stderr
