import bz2
import gzip
import io
import lzma
import random
import struct
import tarfile
import time
import tracemalloc
import zipfile

import pypdfium2
import pytest
from container_support import (
    CUP_JPEG,
    FACE_JPEG,
    PROSE,
    TOUR,
    compound,
    docx,
    epub,
    locked_pdf,
    marked_encrypted,
    pdf,
    tarred,
    zipped,
)
from PIL import Image
from support import FACES, PORTRAIT, results_by_path, run
from text_support import CAKE

import figleaf

BOTH = {"a/face.jpg": FACE_JPEG, "cup.jpg": CUP_JPEG}
UPRIGHT = (400, 0, 0, 400, 100, 100)


def verdicts(result):
    return {file.path: (file.status, file.flagged) for file in result.files}


@pytest.mark.parametrize(
    "archive",
    [
        *(zipped(BOTH, method) for method in (0, 8, 12, 14)),
        *(tarred(BOTH, compression) for compression in ("", "gz", "bz2", "xz")),
        b"MZ\0\1" * 999 + zipped(BOTH),
        tarred({"a/face.jpg": FACE_JPEG}) + tarred({"cup.jpg": CUP_JPEG}),
    ],
    ids=lambda _: "",
)
def test_members_get_the_verdicts_that_they_would_get_alone(scan, archive, tmp_path):
    (path := tmp_path / "any name").write_bytes(archive)
    result = scan(path)
    assert (result.status, result.flagged, result.members) == ("ok", True, 2)
    for file, (name, data) in zip(result.files, BOTH.items(), strict=True):
        assert file == scan(data).model_copy(update={"path": f"{path}!/{name}"})


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_compressed_file_is_judged_under_its_own_name(scan, compress, tmp_path):
    (path := tmp_path / "tour.mp4.z").write_bytes(compress(TOUR))
    [film] = scan(path).files
    assert (film.path, film.segments) == (f"{path}!/tour.mp4", scan(TOUR).segments)


def test_a_container_is_clean_only_if_all_in_it_is(scan):
    assert scan(zipped({"a": CUP_JPEG, "b/": b"", "c": PROSE})).flagged is False
    for other, status in ((bytes(range(32)) * 9, "ok"), (CUP_JPEG[:9000], "partial")):
        result = scan(zipped({"a": CUP_JPEG, "b": other}))
        assert (result.status, result.flagged) == (status, None) and "1 of its 2" in result.reason
    assert (scan(zipped({})).status, scan(zipped({})).flagged) == ("skipped", None)


def test_an_archive_behind_a_picture_is_found(scan):
    result = scan(CUP_JPEG + zipped({"hidden": FACE_JPEG}))
    assert (result.kind, result.flagged) == ("image", True)
    assert verdicts(result) == {"!/hidden": ("ok", True)}
    assert scan(FACE_JPEG + zipped({"hidden": CUP_JPEG})).objects


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_names_never_choose_a_path_and_never_collide(tmp_path):
    (inputs := tmp_path / "in").mkdir()
    names = ["../out.jpg", f"{tmp_path}/abs.jpg", "a", "a", "a (2)", "b!/c", "b"]
    contents = [CUP_JPEG] * 6 + [zipped({"c": FACE_JPEG})]
    (inputs / "a.zip").write_bytes(zipped(zip(names, contents, strict=True)))
    special = {"link": (tarfile.SYMTYPE, "../a.zip"), "pipe": (tarfile.FIFOTYPE, "")}
    (inputs / "b.tar").write_bytes(tarred({**special, "../caf\udce9.jpg": CUP_JPEG}))
    results = results_by_path(run("scan", ".", "--json", "--policy", FACES, cwd=inputs).stdout)
    assert len(results) == 13 and results["./a.zip!/b!/c"]["flagged"]
    assert results["./b.tar!/../caf\udce9.jpg"]["flagged"] is False
    assert {results[f"./b.tar!/{name}"]["status"] for name in special} == {"skipped"}
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.zip", "b.tar", "in"]


LOCKED_CHAPTER = {"META-INF/encryption.xml": '<e><CipherReference URI="book/one.xhtml"/></e>'}


@pytest.mark.parametrize(
    "data",
    [
        marked_encrypted(zipped({"a.jpg": CUP_JPEG})),
        locked_pdf(),
        compound("EncryptedPackage", bytes(5000)),
        compound("WordDocument", bytes(11) + b"\1" + bytes(5000)),
        epub(PROSE, LOCKED_CHAPTER),
    ],
    ids=["zip", "pdf", "docx", "doc", "epub"],
)
def test_what_is_encrypted_is_skipped_as_such(scan, data):
    result = scan(data)
    for each in (result, *result.files):
        assert (each.status, each.flagged) == ("skipped", None) and "encrypted" in each.reason


def test_one_encrypted_member_does_not_hide_the_others(scan):
    result = scan(marked_encrypted(zipped({"a": CUP_JPEG, "b": FACE_JPEG})))
    assert verdicts(result) == {"!/a": ("skipped", None), "!/b": ("ok", True)}


@pytest.mark.parametrize(
    "pack", [zipped, lambda them: zipped(them, 0), tarred, lambda them: tarred(them, "gz")]
)
def test_a_cut_archive_gives_what_it_can(scan, pack):
    whole = pack({"face": FACE_JPEG, "cup": CUP_JPEG, "film": TOUR})
    result = scan(whole[: len(FACE_JPEG) + len(CUP_JPEG) + 20_000])
    assert (result.status, result.flagged) == ("partial", True)
    assert verdicts(result)["!/cup"] == ("ok", False) and verdicts(result)["!/film"][0] != "ok"


def test_damage_between_members_is_noticed(scan):
    whole, step = tarred(dict.fromkeys("abc", CUP_JPEG)), 512 + -(-len(CUP_JPEG) // 512) * 512
    assert "cut short" in scan(whole[:step]).reason
    result = scan(whole[:step] + b"x" * 99 + whole[step + 99 :])
    assert result.status == "partial" and list(verdicts(result)) == [
        "!/a",
        "!/c",
        f"!/offset-{step + 512}.jpg",
    ]


def test_a_cut_archive_is_not_taken_for_the_one_inside_it(scan):
    whole = zipped({"face": FACE_JPEG, "inner": zipped({"cup": CUP_JPEG})}, zipfile.ZIP_STORED)
    assert scan(whole[: whole.index(b"PK\5\6") + 22]).flagged


@pytest.mark.slow
def test_mangled_containers_never_raise_and_never_hide_a_face(scan):
    samples = [zipped(BOTH), tarred(BOTH), tarred(BOTH, "gz"), docx(PROSE, media=BOTH)]
    samples += [pdf((PROSE, [(FACE_JPEG, UPRIGHT)])), compound("Data", FACE_JPEG)]
    chance = random.Random(0)
    for number in range(150):
        data = bytearray(samples[number % len(samples)])
        if number % 5 == 0:
            del data[chance.randrange(1, len(data)) :]
        else:  # mostly in the headers and the directory
            place = chance.choice([chance.randrange(600), -chance.randrange(1, 600)])
            data[place] ^= 1 << chance.randrange(8)
        result = scan(bytes(data))
        assert result.flagged is not False, number
        assert result.status == "ok" or result.reason


def test_nesting_has_a_limit(scan):
    data = FACE_JPEG
    for _ in range(5):
        data = zipped({"in": data})
    assert scan(data).flagged
    result = scan(tarred({"deep": data, "cup": CUP_JPEG}))
    assert (result.status, result.flagged) == ("partial", None)
    assert any("limit of 5 levels" in file.reason for file in result.files if file.reason)
    assert figleaf.scan(tarred({"deep": data}), FACES, depth=6).flagged
    assert figleaf.scan(data, FACES, depth=0).status == "skipped"


def bombs():
    zeros = bz2.compress(bytes(1 << 26)) * 4000
    lying = bytearray(zipped({"zeros": zeros}, zipfile.ZIP_STORED))
    directory = lying.rindex(b"PK\1\2")
    lying[8] = lying[directory + 10] = zipfile.ZIP_BZIP2
    declared = bytearray(zipped({"vast": b"0", "face": FACE_JPEG}))
    struct.pack_into("<I", declared, declared.index(b"PK\1\2") + 24, 4_000_000_000)
    layers = b""
    for _ in range(4):
        layers = zipped({str(number): layers for number in range(60)})
    gigabytes = gzip.compress(bytes(1 << 24)) * 60
    return [
        bytes(lying),
        bytes(declared),
        layers,
        gigabytes,
        gzip.compress(tarred({"a": b""})) + gigabytes,
    ]


@pytest.mark.slow
@pytest.mark.parametrize("number", range(5))
def test_bombs_are_refused_soon_and_in_little_memory(scan, number):
    bomb, began = bombs()[number], time.process_time()
    result = scan(bomb)
    assert result.status in ("error", "partial") and result.flagged in (None, True)
    assert any("limit" in (each.reason or "") for each in (result, *result.files))
    assert time.process_time() - began < 20
    if number == 0:
        tracemalloc.start()
        scan(bomb)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 150e6


def test_a_document_lists_its_words_and_pictures_and_not_its_machinery(scan):
    clean = scan(docx(PROSE, media={"word/media/image1.jpeg": CUP_JPEG}))
    assert clean.flagged is False
    assert sorted(verdicts(clean)) == ["!/word/document.xml", "!/word/media/image1.jpeg"]
    assert verdicts(scan(epub(PROSE))) == {"!/book/one.xhtml": ("ok", False)}
    assert scan(docx(PROSE, media={"word/styles.xml": FACE_JPEG})).flagged


@pytest.mark.slow
def test_words_that_an_editor_split_are_whole_again(baking):
    pieces = [CAKE[start : start + 3] for start in range(0, len(CAKE), 3)]
    [text] = baking.scan(docx(*pieces)).files
    assert text.flagged and text.score == baking.scan_text(CAKE).score


def test_pictures_in_older_office_files_are_judged_but_the_file_is_never_clean(scan):
    records = b"".join(
        struct.pack("<HH", 0x3C if start else 0xEB, len(piece)) + piece
        for start in range(0, len(FACE_JPEG), 8224)
        for piece in [FACE_JPEG[start : start + 8224]]
    )
    for data in (
        compound("Data", b"\xff\xd8\xff\xe0" + bytes(99) + FACE_JPEG),
        compound("Workbook", records),
    ):
        assert verdicts(scan(data)) == {"!/picture-1.jpg": ("ok", True)}
    assert scan(compound("Data", CUP_JPEG)).flagged is None


def test_a_pdf_gives_each_picture_once_and_its_text_by_page(scan, baking):
    pages = [(PROSE, [(CUP_JPEG, UPRIGHT)])] * 2
    assert scan(pdf(*pages)).flagged is False
    document = pdf(*pages, (CAKE, [(PORTRAIT, UPRIGHT)]))
    assert verdicts(scan(document)) == {
        "!/page-1-picture-1.jpg": ("ok", False),
        "!/page-3-picture-1.bmp": ("ok", True),
        "!/text.txt": ("ok", False),
    }
    assert [passage.page for passage in baking.scan(document).files[0].passages] == [2]


def test_a_pdfs_pictures_are_also_judged_as_its_pages_show_them(scan):
    strips = [
        (PORTRAIT.crop((0, top, 400, top + 10)), (400, 0, 0, 10, 100, 500 - top))
        for top in range(0, 400, 10)
    ]
    flipped = [(PORTRAIT.transpose(Image.Transpose.FLIP_TOP_BOTTOM), (400, 0, 0, -400, 100, 500))]
    for pictures in (strips, flipped):
        assert verdicts(scan(pdf((PROSE, pictures))))["!/page-1.bmp"] == ("ok", True)


def test_a_pdfs_attachments_are_judged(scan):
    document, saved = pypdfium2.PdfDocument(pdf((PROSE, []))), io.BytesIO()
    document.new_attachment("a.zip").set_data(zipped({"b": FACE_JPEG}))
    document.save(saved)
    assert verdicts(scan(saved.getvalue()))["!/attachments/a.zip!/b"] == ("ok", True)


def test_the_command_and_python_agree_and_the_summary_counts_by_type(tmp_path):
    sound = b"ID3\3\0\0\0\0\0\0" + bytes(99)
    (tmp_path / "a.zip").write_bytes(zipped({**BOTH, "b.docx": docx(PROSE), "song": sound}))
    (tmp_path / "b.pdf").write_bytes(pdf((PROSE, [(FACE_JPEG, UPRIGHT)])))
    (tmp_path / "locked.pdf").write_bytes(locked_pdf())
    (tmp_path / "song.mp3").write_bytes(sound)
    done = run("scan", tmp_path, "--json", "--policy", FACES)
    printed = map(figleaf.Result.model_validate, results_by_path(done.stdout).values())
    assert figleaf.rank(printed) == figleaf.scan(tmp_path, FACES).files
    assert "Not examined: 2 mp3, 1 encrypted pdf." in done.stderr and done.returncode == 0


def test_the_same_words_on_other_pages_keep_their_own_page(baking_model, tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "paged.pdf").write_bytes(pdf(("", []), (CAKE, [])))
    (folder / "plain.txt").write_bytes(f"\n{CAKE}".encode("utf-8-sig"))
    done = run("scan", folder, "--json", "--model", baking_model, "--case", tmp_path / "case.db")
    results = results_by_path(done.stdout)
    paged, plain = (results[f"{folder / name}"] for name in ("paged.pdf!/text.txt", "plain.txt"))
    assert paged["sha256"] == plain["sha256"]
    assert [it["passages"][0]["page"] for it in (paged, plain)] == [1, None]
