import bz2
import ctypes.util
import gzip
import io
import lzma
import random
import struct
import subprocess
import sys
import time
import tracemalloc
import zipfile
import zlib
from importlib.util import find_spec

import inflate64
import pytest
from archive_support import (
    aes_entry,
    cab,
    rar4,
    rar5,
    sevenzip,
    zip_entry,
    zip_of,
    zipcrypto_entry,
)
from container_support import CUP_JPEG, FACE_JPEG, tarred, zipped
from support import FACES, PORTRAIT

import figleaf
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget
from figleaf.media.containers.registry import container_in
from figleaf.media.errors import NotMedia, Unreadable
from figleaf.passwords import Password
from figleaf.scanning.unpacking import item_named

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

with_unrar = pytest.mark.skipif(not find_spec("unrar"), reason="needs unrar2-cffi")
with_libarchive = pytest.mark.skipif(
    not ctypes.util.find_library("archive"), reason="needs libarchive"
)

BOTH = {"face.jpg": FACE_JPEG, "cup.jpg": CUP_JPEG}
NOTES = {f"{n}.txt": f"Note {n} of the harbour master. ".encode() * 40 for n in range(4)}
CUP, FACE = zip_entry("cup.jpg", CUP_JPEG), zip_entry("face.jpg", FACE_JPEG)
CYRILLIC = "пароль"
PASSWORDS = [Password(line, text) for line, text in enumerate(["no", "Secret", CYRILLIC], 1)]


def skippable(data):
    return b"\x50\x2a\x4d\x18" + struct.pack("<I", len(data)) + data


def deflate64(data):
    deflater = inflate64.Deflater()
    return deflater.deflate(data) + deflater.flush()


def zip_with(method, compress, members):
    return zip_of(*(zip_entry(name, it, compress(it), method) for name, it in members.items()))


CHECKSUM = {zstd.CompressionParameter.checksum_flag: 1}
WRITERS = {
    "7z": sevenzip,
    "tar.zst": lambda it: skippable(b"index") + zstd.compress(tarred(it), options=CHECKSUM),
    "deflate64": lambda it: zip_with(9, deflate64, it),
    "zip-zstd": lambda it: zip_with(93, zstd.compress, it),
    "zip-xz": lambda it: zip_with(95, lzma.compress, it),
    "rar4": lambda it: rar4(it)[0],
    "rar5": lambda it: rar5(it)[0],
    "cab": cab,
}
MARKS = {"rar4": with_unrar, "rar5": with_unrar, "solid rar5": with_unrar, "cab": with_libarchive}
each_writer = pytest.mark.parametrize(
    "write", [pytest.param(it, id=name, marks=MARKS.get(name, ())) for name, it in WRITERS.items()]
)


def read(data, passwords=(), progress=lambda _: None):
    """Its members without judging them, and what stopped it."""
    holder, members = Holder(io.BytesIO(data), "a", passwords), {}
    try:
        if container := container_in(holder):
            for member in container.members(ExpansionBudget(len(data), progress)):
                members[member.name + "+" * (member.name in members)] = member
    except (NotMedia, Unreadable) as fault:
        return members, fault
    return members, None


def contents(members):
    """Those that are whole."""
    read = {name: it for name, it in members.items() if not isinstance(it.content, Exception)}
    return {name: it.content.read() for name, it in read.items() if not it.damage}


def flags(result):
    return {file.path.partition("!/")[2]: file.flagged for file in result.files}


def bytes_at(path):
    item = item_named(str(path))
    try:
        item.opened().seek(0)
        return item.opened().read()
    finally:
        item.close()


@each_writer
def test_each_format_gives_its_files_and_leaves_what_follows_to_the_search(scan, write, tmp_path):
    (path := tmp_path / "any").write_bytes((archive := write(BOTH)) + FACE_JPEG)
    result, trailer = scan(path), f"offset-{len(archive)}.jpg"
    assert (result.status, result.reason) == ("ok", None)
    assert flags(result) == {"face.jpg": True, "cup.jpg": False, trailer: True}
    assert bytes_at(f"{path}!/cup.jpg") == CUP_JPEG and bytes_at(f"{path}!/{trailer}") == FACE_JPEG


@pytest.mark.parametrize(
    ("name", "modified"),
    [
        ("7z", "2025-01-01T12:00:00+00:00"),
        pytest.param("rar5", "2025-01-01T12:00:00+00:00", marks=with_unrar),
        pytest.param("rar4", "2025-01-01T12:00:00", marks=with_unrar),
        pytest.param("cab", "2025-01-01T12:00:00", marks=with_libarchive),
    ],
)
def test_a_time_has_a_zone_only_if_the_format_gives_one(name, modified):
    assert read(WRITERS[name](NOTES))[0]["0.txt"].modified.isoformat() == modified


HIDING = {
    "comment": zip_of(CUP, comment=FACE_JPEG),
    "between": zip_of(CUP, FACE_JPEG, zip_entry("again.jpg", CUP_JPEG)),
    "extra": zip_of(zip_entry("cup.jpg", CUP_JPEG, extra=b"ZZ" + b"\x15\x9b" + FACE_JPEG)),
    "slack": zip_of(zip_entry("a", CUP_JPEG, zlib.compress(CUP_JPEG, wbits=-15) + FACE_JPEG, 8)),
    "omitted first": zip_of(FACE, CUP, omitted=[FACE]),
    "omitted last": zip_of(CUP, FACE, omitted=[FACE]),
    "far after": zip_of(CUP) + bytes(70_000) + FACE_JPEG,
    "second archive": zip_of(CUP) + zipped({"face": FACE_JPEG}),
    "after tar": tarred({"cup.jpg": CUP_JPEG}) + FACE_JPEG,
    "after tar, inside gzip": gzip.compress(tarred({"cup.jpg": CUP_JPEG}) + FACE_JPEG),
    "after gzip": gzip.compress(CUP_JPEG) + FACE_JPEG,
    "after bzip2": bz2.compress(CUP_JPEG) + FACE_JPEG,
    "after xz": lzma.compress(CUP_JPEG) + FACE_JPEG,
    "skippable frame": zstd.compress(CUP_JPEG) + skippable(FACE_JPEG),
}


@pytest.mark.parametrize("place", HIDING)
def test_what_lies_outside_the_listed_files_is_found_and_is_no_damage(scan, place, tmp_path):
    (path := tmp_path / "any").write_bytes(HIDING[place])
    result = scan(path)
    assert result.flagged and result.status == "ok"
    face = next(file for file in result.files if file.flagged and file.kind == "image")
    assert bytes_at(face.path) == FACE_JPEG


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress])
def test_streams_in_a_row_are_one_file_whatever_follows(compress):
    data = compress(CUP_JPEG[:999]) + compress(b"") + bytes(8) + compress(CUP_JPEG[999:])
    members, fault = read(data + b"request-method\0GET\0")
    assert (contents(members), fault) == ({"a": CUP_JPEG}, None)


def test_a_7z_without_its_header_still_gives_its_pictures(scan):
    result = scan(sevenzip(BOTH)[:-9000])
    assert (result.status, result.flagged) == ("partial", True) and "cut short" in result.reason


def test_an_archive_that_was_streamed_is_read_without_its_directory():
    class Pipe(io.BytesIO):
        def tell(self):
            raise OSError

    with zipfile.ZipFile(pipe := Pipe(), "w") as archive:
        for method, (name, data) in zip((0, 8, 12, 14), NOTES.items(), strict=True):
            archive.writestr(name, data, method)
    members, fault = read(pipe.getvalue().partition(b"PK\1\2")[0])
    assert contents(members) == NOTES and "directory is missing" in str(fault)


def test_without_libarchive_a_cabinet_is_skipped_and_says_why(scan, monkeypatch):
    monkeypatch.setitem(sys.modules, "libarchive", None)
    result = scan(cab(NOTES))
    assert (result.status, result.flagged) == ("skipped", None) and "libarchive13" in result.reason


@with_libarchive
def test_libarchive_is_not_asked_to_go_on_after_a_fault():
    members, fault = read(cab(NOTES).replace(b"CK", b"XX"))
    assert list(members) == ["0.txt"] and "may have held more" in str(fault)


@with_libarchive
@pytest.mark.parametrize("write", [rar4, rar5])
def test_without_unrar_libarchive_reads_rar(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "unrar", None)
    members, fault = read(write(BOTH)[0])
    assert (contents(members), fault) == (BOTH, None)


def entries(make, members, password):
    return zip_of(*(make(name, data, password.encode()) for name, data in members.items()))


LOCKERS = {
    "zipcrypto": lambda it, password: entries(zipcrypto_entry, it, password),
    "aes": lambda it, password: entries(aes_entry, it, password),
    "7z": sevenzip,
    "7z names": lambda it, password: sevenzip(it, password, hides_names=True),
    "rar5": lambda it, password: rar5(it, passwords=dict.fromkeys(it, password))[0],
    "rar4": lambda it, password: rar4(it, password=password)[0],
    "solid rar5": lambda it, key: rar5(it, passwords=dict.fromkeys(it, key), is_solid=True)[0],
}
each_locker = pytest.mark.parametrize(
    "lock", [pytest.param(it, id=name, marks=MARKS.get(name, ())) for name, it in LOCKERS.items()]
)


@pytest.fixture(scope="module")
def unlocking(tmp_path_factory):
    (path := tmp_path_factory.mktemp("passwords") / "a.txt").write_text(
        f"no\n\n{CYRILLIC}\n", "utf-8"
    )
    return figleaf.Scanner(FACES, passwords=path).scan


@each_locker
def test_a_password_is_named_by_its_line_and_never_shown(scan, unlocking, lock):
    result = unlocking(archive := lock({"face.jpg": FACE_JPEG, "a.txt": NOTES["0.txt"]}, CYRILLIC))
    assert [(file.flagged, file.password_line) for file in result.files] == [(True, 3), (False, 3)]
    assert CYRILLIC not in result.model_dump_json()
    for result, words in (
        (scan(archive), "without its key"),
        (unlocking(lock(NOTES, "another")), "none of the given passwords"),
    ):
        assert (result.status, result.flagged) == ("skipped", None) and words in result.reason
        assert all(it.file_type.startswith("encrypted") for it in result.files or [result])


@pytest.mark.parametrize("kind", ["zipcrypto", "aes", pytest.param("rar5", marks=with_unrar)])
def test_files_of_one_archive_may_have_different_passwords(kind):
    keys = dict(zip(NOTES, (CYRILLIC, "unknown", "Secret", CYRILLIC), strict=True))
    make = zipcrypto_entry if kind == "zipcrypto" else aes_entry
    archive = zip_of(*(make(name, NOTES[name], key.encode()) for name, key in keys.items()))
    members, _ = read(rar5(NOTES, passwords=keys)[0] if kind == "rar5" else archive, PASSWORDS)
    assert [members[name].password_line for name in NOTES] == [3, None, 2, 3]
    assert contents(members) == {name: it for name, it in NOTES.items() if name != "1.txt"}


def test_a_wrong_password_that_passes_the_short_check_does_not_hide_the_right_one():
    entry = zipcrypto_entry("a", NOTES["0.txt"], b"right")
    from stream_unzip._zipcrypto import zipcrypto_decryptor

    words = [f"word{number}" for number in range(2000)]
    check = zlib.crc32(NOTES["0.txt"]) >> 24
    assert any(zipcrypto_decryptor(word.encode())(entry[31:43])[-1] == check for word in words)
    passwords = [Password(line, text) for line, text in enumerate([*words, "right"], 1)]
    assert read(zip_of(entry), passwords)[0]["a"].password_line == 2001
    assert "none of" in str(read(zip_of(entry), passwords[:-1])[0]["a"].content)


@pytest.mark.parametrize(
    ("text", "page"),
    [(CYRILLIC, "cp866"), ("pässe", "cp850"), ("pässe", "cp1252"), ("密码", "gbk")],
)
def test_a_zips_password_may_be_in_a_code_page(text, page):
    archive = zip_of(zipcrypto_entry("a", b"Some words.", text.encode(page)))
    assert contents(read(archive, [Password(1, text)])[0]) == {"a": b"Some words."}


@pytest.mark.slow
@each_locker
@pytest.mark.parametrize("is_known", [True, False])
def test_many_passwords_on_many_files_are_quick_and_report_progress(lock, is_known):
    notes = {str(number): b"Note %d." % number for number in range(2000)}
    passwords = [Password(line, f"word{line}") for line in range(1, 501)]
    archive, reports = lock(notes, "word500" if is_known else "another"), []
    began = time.process_time()
    members, _ = read(archive, passwords, reports.append)
    assert time.process_time() - began < 30 and len(reports) >= 500
    assert contents(members) == (notes if is_known else {})


def cut(data, names):
    size = -(-len(data) // len(names))
    return {name: data[n * size : (n + 1) * size] for n, name in enumerate(names)}


def spanned():
    """The face lies across the first two volumes."""
    whole = bytearray(b"PK\7\x08" + zip_of(FACE, CUP))
    second, third = 20_000, 4 + len(FACE)
    first_entry, last_entry = whole.index(b"PK\1\2", third + len(CUP)), whole.rindex(b"PK\1\2")
    struct.pack_into("<I", whole, first_entry + 42, 4)
    struct.pack_into("<H6xI", whole, last_entry + 34, 2, 0)
    struct.pack_into("<HH", whole, len(whole) - 18, 2, 2)
    struct.pack_into("<I", whole, len(whole) - 6, len(CUP))
    return {"a.zip": whole[third:], "a.z01": whole[:second], "a.Z02": whole[second:third]}


def named(volumes, names):
    return dict(zip(names, volumes, strict=True))


SETS = [  # the main volume comes first, and the one that is second holds none of the cup
    cut(sevenzip(BOTH), ["a.7z.001", "a.7z.002", "a.7Z.003", "a.7z.004"]),
    cut(zipped(BOTH), ["A.ZIP.001", "A.ZIP.002", "A.ZIP.003", "A.ZIP.004"]),
    spanned(),
    pytest.param(
        named(rar5(BOTH, 19_000), ["a.part01.rar", "a.part02.rar", "A.PART03.RAR", "a.Part04.rar"]),
        marks=with_unrar,
    ),
    pytest.param(named(rar4(BOTH, 19_000), ["a.rar", "a.r00", "a.R01", "a.r02"]), marks=with_unrar),
]


def folder_of(volumes, folder):
    for name, data in volumes.items():
        (folder / name).write_bytes(data)
    return folder


@pytest.mark.parametrize("volumes", SETS)
def test_a_split_archive_is_read_once_under_its_main_volume(scan, volumes, tmp_path):
    main, *others = (folder_of(volumes, tmp_path) / name for name in volumes)
    result = scan(main)
    assert result.status == "ok" and flags(result) == {"face.jpg": True, "cup.jpg": False}
    assert bytes_at(f"{main}!/face.jpg") == FACE_JPEG
    for result in map(scan, others):
        assert (result.status, result.flagged, result.files) == ("skipped", None, [])
        assert f"listed under {main.name}" in result.reason


@pytest.mark.parametrize("volumes", SETS)
@pytest.mark.slow
@pytest.mark.parametrize("number", [0, 1, -1])
def test_a_missing_volume_is_named_and_the_rest_is_read(scan, volumes, number, tmp_path):
    (folder_of(volumes, tmp_path) / (lost := list(volumes)[number])).unlink()
    results = [scan(path) for path in tmp_path.iterdir()]
    assert any(f"{lost} is missing".lower() in it.reason.lower() for it in results)
    assert not any(it.flagged is False or f"under {lost}" in it.reason for it in results)
    if number == 1 and "7z" not in lost:
        assert any(file.flagged is False for it in results for file in it.files)


@with_unrar
def test_rar_is_read_where_open_files_have_no_paths(scan, monkeypatch, tmp_path):
    monkeypatch.setattr("figleaf.media.archives.unrar._DESCRIPTORS", tmp_path / "none")
    monkeypatch.setenv("TMPDIR", str(temporary := tmp_path / "temporary"))
    temporary.mkdir()
    folder_of(named(rar5(BOTH, 30_000), ["a.part1.rar", "a.part2.rar", "a.PART3.rar"]), tmp_path)
    for source in (tmp_path / "a.part1.rar", rar5(BOTH)[0]):
        assert flags(scan(source)) == {"face.jpg": True, "cup.jpg": False}
    assert not list(temporary.iterdir())


def test_a_picture_named_like_a_volume_is_still_judged(scan, tmp_path):
    for name in ("a.z01", "a.7z.002", "a.001"):
        assert scan(folder_of({name: FACE_JPEG}, tmp_path) / name).flagged


@pytest.mark.slow
def test_the_budget_of_a_split_archive_counts_all_its_volumes(scan, tmp_path):
    noise = random.Random(0).randbytes(400_000)
    archive = zipped({"noise": noise, "zeros": bytes(80_000_000), "face": FACE_JPEG})
    folder_of(cut(archive, [f"a.zip.{number:03}" for number in range(1, 301)]), tmp_path)
    result = scan(tmp_path / "a.zip.001")
    assert (result.status, result.flagged) == ("ok", True)


def overlapping(entry, count):
    record = zip_of(entry)[len(entry) : -22]
    sizes = count, count, len(record) * count, len(entry)
    return entry + record * count + struct.pack("<4s4xHHII2x", b"PK\5\6", *sizes)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["7z", "zst", "deflate64", "overlap", "window"])
def test_bombs_are_refused_soon_and_in_little_memory(kind):
    zeros = bytes(20_000_000)
    bomb = {
        "7z": lambda: sevenzip(dict.fromkeys("abcdefgh", zeros)),
        "zst": lambda: zstd.compress(zeros) * 3000,
        "deflate64": lambda: zip_of(zip_entry("a", b"a", deflate64(zeros * 6), 9)),
        "overlap": lambda: overlapping(zip_entry("a", b"", b"\0\0\0\xff\xff" * 200_000, 8), 5000),
        "window": lambda: b"\x28\xb5\x2f\xfd\0\xf8\x09\0\0a",
    }[kind]()
    tracemalloc.start()
    began, (members, fault) = time.process_time(), read(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    reasons = " ".join(map(str, [fault, *(it.content for it in members.values())]))
    assert ("too much memory" if kind == "window" else "limit") in reasons
    assert time.process_time() - began < 10 and peak < 150e6


def test_deflate64_keeps_none_of_its_input():
    archive = WRITERS["deflate64"]({"noise": random.Random(0).randbytes(1_000_000)})
    read(archive)
    tracemalloc.start()
    read(archive)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 100_000


@pytest.mark.parametrize(
    "write",
    [
        *each_writer.args[1],
        zipped,
        *(lambda it, kind=kind: LOCKERS[kind](it, "Secret") for kind in ("aes", "7z names")),
    ],
)
def test_a_mangled_archive_never_loses_a_file_in_silence(write):
    whole, chance = write(NOTES), random.Random(0)
    for _ in range(60):
        data = bytearray(whole)
        if chance.random() < 0.2:
            del data[chance.randrange(40, len(data)) :]
        else:
            data[chance.randrange(24, len(data))] ^= 1 << chance.randrange(8)
        members, fault = read(bytes(data), PASSWORDS)
        found = contents(members)
        assert fault or len(found) < len(members) or len(found) >= len(NOTES)


@pytest.mark.needs("7zz")
@pytest.mark.parametrize(
    "options",
    [
        *(f"-m0={it}" for it in ("LZMA", "PPMd", "BZip2", "Deflate", "Deflate64", "Copy")),
        *(f"-mf={it}" for it in ("BCJ", "BCJ2", "ARM", "Delta:4")),
        *(f"-tzip -mm={it}" for it in ("Deflate64", "PPMd", "LZMA", "xz")),
        *(f"-tzip -pSecret -mem={it}" for it in ("ZipCrypto", "AES128", "AES256")),
        *("-ms=off", "-pSecret -mf=BCJ2", "-pSecret -m0=Copy", f"-p{CYRILLIC} -mhe"),
    ],
)
def test_what_7zip_writes_is_read(options, tmp_path):
    chance = random.Random(0)
    code = bytes(chance.choices(b"\xe8\xe9\x0f\x85\0\0\0\0\xff\x10", k=100_000))
    files = {**NOTES, "code": code, "empty": b"", "ünï.bmp": PORTRAIT.tobytes()[:50_000]}
    (folder_of(files, tmp_path) / "link").symlink_to("code")
    command = ["7zz", "a", "-snl", *options.split(), "out.archive", "link", *files]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    members, fault = read((tmp_path / "out.archive").read_bytes(), PASSWORDS)
    assert (contents(members), fault) == (files, None)
    assert members["link"].content.file_type == "link"
