import base64
import io
import lzma
import random
import shutil
import sqlite3
import wave
import zlib
from contextlib import closing

import pytest
from container_support import (
    CUP_JPEG,
    FACE_JPEG,
    PROSE,
    docx,
    epub,
    locked_pdf,
    zipped,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from text_support import CAKE, GERMAN, WALK

from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget
from figleaf.media.containers.registry import container_in
from figleaf.media.errors import Unreadable
from figleaf.scanning.unpacking import item_named

CHAT = "CREATE TABLE chat (id INTEGER PRIMARY KEY, body TEXT, photo BLOB)"


def connected(path, *statements):
    connection = sqlite3.connect(path, isolation_level=None)
    for each in ("PRAGMA secure_delete = OFF", "PRAGMA synchronous = OFF", *statements):
        if isinstance(each, str):
            connection.execute(each)
        else:
            connection.execute("BEGIN")
            connection.executemany(*each)
            connection.execute("COMMIT")
    return connection


def database(*statements):
    with closing(connected(":memory:", *statements)) as connection:
        return connection.serialize()


def rows(*values):
    return "INSERT INTO chat VALUES (?, ?, ?)", values


def flags(result):
    return {it.path.partition("!/")[2]: it.flagged for it in result.files}


def members(data):
    """Each one's bytes and damage, by name."""
    container = container_in(Holder(io.BytesIO(data), ""))
    found = {}
    for it in container.members(ExpansionBudget(len(data), lambda _: None)):
        if isinstance(it.content, Exception):
            found[it.name] = None, str(it.content)
            continue
        it.content.seek(0)
        found[it.name] = it.content.read(), it.damage
    return found


def noise_picture(chance, side, kind="JPEG"):
    buffer = io.BytesIO()
    Image.frombytes("L", (side, side), chance.randbytes(side * side)).save(buffer, kind)
    return buffer.getvalue()


def test_blobs_are_members_under_their_table_column_and_row(scan, tmp_path):
    encoded = "data:image/jpeg;base64," + base64.b64encode(FACE_JPEG).decode()
    data = database(
        CHAT,
        rows((3, PROSE, CUP_JPEG), (7, None, FACE_JPEG), (8, None, b"\1\2\3" + FACE_JPEG)),
        rows((9, encoded, None)),
    )
    (path := tmp_path / "any name").write_bytes(data)
    found = flags(scan(path))
    assert found["chat/body/rows-3.txt"] is found["chat/photo/row-3"] is False
    assert found["chat/photo/row-7"] and found["chat/photo/row-8!/offset-3.jpg"]
    assert found["chat/body/row-9"]
    assert item_named(f"{path}!/chat/photo/row-7").opened().read() == FACE_JPEG
    assert scan(zipped({"a": data})).flagged


def test_a_harmless_database_is_clean_and_lists_little(scan):
    chance = random.Random(0)
    keys = [(-n, chance.randbytes(16).hex(), chance.randbytes(90)) for n in range(1, 2000)]
    result = scan(database(CHAT, rows(*keys, (1, PROSE, CUP_JPEG), (2, WALK, bytes(50_000)))))
    assert result.flagged is False
    assert flags(result) == {"chat/body/rows-1-to-2.txt": False, "chat/photo/row-1": False}


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16le", "UTF-16be"])
def test_a_passage_is_traced_to_its_row(baking, encoding):
    texts = [(n, CAKE if n == 140 else "See you soon" * (n % 2), None) for n in range(101, 200)]
    [file] = baking.scan(database(f"PRAGMA encoding = '{encoding}'", CHAT, rows(*texts))).files
    assert file.path == "!/chat/body/rows-101-to-199.txt"
    assert [101 + it.page for it in file.passages] == [140]


@pytest.mark.parametrize("value", [CAKE.encode(), CAKE.encode("utf-16"), f"<b>{CAKE}</b>"])
def test_text_is_judged_however_it_is_stored(baking, value):
    assert baking.scan(database(CHAT, rows((1, None, value)))).flagged


def test_text_that_cannot_be_judged_is_not_clean(scan):
    assert scan(database(CHAT, rows((1, GERMAN, CUP_JPEG)))).flagged is None


def test_the_schema_only_names_things(scan):
    data = database(
        """CREATE TABLE "a, b" ([first (one)] DECIMAL(1, 2) DEFAULT 'as', -- photo,
           twice AS (zeroblob(1000000)), `photo` BLOB, k, PRIMARY KEY (k)) WITHOUT ROWID""",
        ('INSERT INTO "a, b" (photo, k) VALUES (?, 5)', [(FACE_JPEG,)]),
        "CREATE VIEW v AS WITH c(n) AS (SELECT 1 UNION SELECT n + 1 FROM c) SELECT n FROM c",
        'CREATE INDEX i ON "a, b" (photo)',
    )
    assert flags(scan(data)) == {"a, b/photo/row-1": True}


def test_a_log_is_read_with_its_database_and_nothing_is_touched(scan, tmp_path):
    (folder := tmp_path / "copy").mkdir()
    statements = (CHAT, rows((1, None, CUP_JPEG)), "PRAGMA journal_mode = WAL")
    with closing(connected(tmp_path / "a.db", *statements, rows((2, None, FACE_JPEG)))):
        for name in ("a.db", "a.db-wal"):
            shutil.copy(tmp_path / name, folder)
    before = {it.name: it.read_bytes() for it in folder.iterdir()}
    assert flags(scan(folder / "a.db")) == {"chat/photo/row-1": False, "chat/photo/row-2": True}
    assert {it.name: it.read_bytes() for it in folder.iterdir()} == before
    inside = scan(zipped(before))
    assert (inside.status, inside.flagged) == ("ok", True)
    assert sum(it.kind == "image" for it in inside.files) == 2


def test_a_picture_that_was_wiped_is_found_in_the_log(scan, tmp_path):
    start = ("PRAGMA journal_mode = WAL", "PRAGMA secure_delete = ON", CHAT)
    with closing(connected(tmp_path / "a", *start, rows((1, "", FACE_JPEG)), "DELETE FROM chat")):
        [file] = scan(tmp_path / "a").files
    assert (file.status, file.flagged) == ("ok", True) and "deleted/wal-" in file.path


@pytest.mark.parametrize("page", [1024, 4096, 65536])
def test_a_deleted_picture_is_put_together_again(page):
    data = database(
        f"PRAGMA page_size = {page}",
        CHAT,
        "CREATE TABLE old AS SELECT zeroblob(140000)",
        rows((2, PROSE, FACE_JPEG), (3, None, CUP_JPEG)),
        "DROP TABLE old",
        "DELETE FROM chat",
    )
    found = members(data)
    assert all(name.startswith("deleted/offset-") for name in found)
    assert sorted(found.values()) == sorted([(FACE_JPEG, None), (CUP_JPEG, None)])


def test_a_picture_after_the_last_page_is_found(scan):
    assert scan(database(CHAT) + FACE_JPEG).flagged


@pytest.mark.parametrize("lost", [slice(100, 4096), slice(4096, 8192), slice(-9000, None)])
def test_a_damaged_database_gives_what_it_can(scan, lost):
    filler = [(n, WALK, None) for n in range(2, 200)]
    data = bytearray(database(CHAT, rows((1, None, FACE_JPEG), *filler, (200, "", CUP_JPEG))))
    data[lost] = bytes(len(data[lost]) if lost.stop else 0)
    result = scan(bytes(data))
    assert (result.status, result.flagged) == ("partial", True)
    assert "damaged database" in result.reason


@settings(max_examples=12)
@given(st.integers(0, 1 << 30), st.sampled_from([1024, 4096, 16384]))
def test_rows_that_were_moved_are_given_once_and_whole(seed, page):
    chance = random.Random(seed)
    pictures = {
        number: noise_picture(
            chance, chance.choice([8, 24, 48, 150]), chance.choice(["JPEG", "PNG"])
        )
        for number in chance.sample(range(1000), 40)
    }
    data = database(
        f"PRAGMA page_size = {page}",
        CHAT,
        rows(*((number, None, picture) for number, picture in pictures.items())),
        "UPDATE chat SET body = 12345678 WHERE id % 3",
    )
    assert members(data) == {f"chat/photo/row-{n}": (it, None) for n, it in pictures.items()}


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 11), st.integers(0, 511), st.integers(0, 255)), max_size=9)
)
def test_mangled_pages_are_read_or_refused(changes):
    values = [(n, WALK, FACE_JPEG[: 200 * n]) for n in range(8)]
    data = bytearray(database("PRAGMA page_size = 512", CHAT, rows(*values)))
    for page, place, value in changes:
        data[max(16, page * 512 + place)] = value
    try:
        assert len(members(bytes(data))) < 50
    except Unreadable as why:
        assert str(why).startswith("damaged database")


def sound():
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(range(256)) * 8)
    return buffer.getvalue()


NOISE = random.Random(1).randbytes(30_000)
FONT = b"wOF2\0\1\0\0" + NOISE[:2000]


@pytest.mark.parametrize(
    "part", [locked_pdf(), sound(), b"\4\x22\x4d\x18" + NOISE], ids=["encrypted", "sound", "lz4"]
)
def test_a_part_that_may_hide_media_keeps_its_holder_from_being_clean(scan, part):
    for holder, name in (
        (database(CHAT, rows((1, PROSE, part))), "chat/photo/row-1"),
        (docx(PROSE, media={"customXml/item1.bin": part}), "customXml/item1.bin"),
    ):
        result = scan(holder)
        assert result.flagged is None and flags(result)[name] is None


def test_a_font_does_not(scan):
    lock = '<encryption><CipherReference URI="a.otf"/></encryption>'
    assert scan(epub(PROSE, {"a.otf": NOISE, "META-INF/encryption.xml": lock})).flagged is False
    assert scan(database(CHAT, rows((1, PROSE, FONT)))).flagged is False


@pytest.mark.parametrize(
    "pack",
    [
        zlib.compress,
        lambda it: zlib.compress(b"blob %d\0%b" % (len(it), it), 1),
        lambda it: lzma.compress(it, lzma.FORMAT_ALONE, preset=0),
    ],
    ids=["zlib", "git", "lzma"],
)
def test_a_stream_without_a_signature_is_unpacked(scan, baking, pack):
    assert scan(pack(FACE_JPEG)).flagged and scan(pack(CUP_JPEG)).flagged is False
    assert scan(database(CHAT, rows((1, PROSE, pack(FACE_JPEG))))).flagged
    assert baking.scan(database(CHAT, rows((1, None, pack(CAKE.encode()))))).flagged


@pytest.mark.parametrize("start", ["x^", "HK", "hC", "XG", "8O", "(S"])
def test_text_that_begins_as_zlib_does_is_text(scan, start):
    assert scan(f"{start} {PROSE}".encode()).kind == "text"


def test_blobs_of_no_known_type_are_counted_by_column(scan):
    encoded = base64.b64encode(NOISE).decode()
    blobs = NOISE[:2000], NOISE, encoded, b"\x0a\1" + PROSE.encode(), NOISE[:500]
    result = scan(database(CHAT, rows(*((n, PROSE, it) for n, it in enumerate(blobs, 4)))))
    [file] = (it for it in result.files if it.flagged is None)
    assert result.flagged is None and file.path == "!/chat/photo/other-blobs"
    assert all(it in file.reason for it in ("3 blobs of no", "1 blob with words", "from row 4"))


def with_deleted(value, page=4096):
    kept = (1, PROSE, CUP_JPEG), (2, PROSE, value), (3, PROSE, CUP_JPEG)
    return database(
        f"PRAGMA page_size = {page}", CHAT, rows(*kept), "DELETE FROM chat WHERE id = 2"
    )


@pytest.mark.parametrize("page", [1024, 4096])
@pytest.mark.parametrize("padding", range(0, 4096, 900))
def test_what_is_left_of_a_deleted_picture_is_judged(scan, page, padding):
    assert scan(with_deleted(FACE_JPEG + bytes(padding), page)).flagged


def test_a_deleted_picture_in_base64_is_judged(scan):
    encoded = base64.b64encode(FACE_JPEG).decode()
    assert scan(database(CHAT, rows((1, PROSE, encoded)), "DELETE FROM chat")).flagged


@pytest.mark.parametrize("value", [NOISE, NOISE.hex()], ids=["binary", "hex"])
def test_deleted_data_that_may_be_a_picture_is_reported(value):
    assert "may be pictures" in members(with_deleted(value))["deleted/other-data"][1]


def test_deleted_words_and_old_copies_are_not():
    assert not any("deleted" in it for it in members(with_deleted(PROSE * 300)))
    copies = rows((1, None, CUP_JPEG), (2, None, CUP_JPEG))
    assert [*members(database(CHAT, copies, "DELETE FROM chat WHERE id = 1"))] == [
        "chat/photo/row-2"
    ]


@pytest.mark.parametrize("ending", [[], ["COMMIT"]], ids=["hot", "kept"])
def test_the_pages_of_a_rollback_journal_are_joined(scan, tmp_path, ending):
    start = ("PRAGMA journal_mode = PERSIST", "PRAGMA secure_delete = ON", CHAT)
    changes = (rows((1, "", FACE_JPEG)), "BEGIN", "DELETE FROM chat", *ending)
    with closing(connected(tmp_path / "a", *start, *changes)):
        journal = (tmp_path / "a-journal").read_bytes()
    result = scan(journal)
    assert "rollback journal" in result.reason
    assert [(it.status, it.flagged) for it in result.files] == [("ok", True)]


@pytest.mark.parametrize("signature", [b"\xff\xd8\xff\xe0", b"PK\3\4", b"BZh91AY&SY"])
def test_a_database_full_of_false_signatures_is_refused(signature):
    values = [(n, None, b"\1" + signature * 300) for n in range(60)]
    with pytest.raises(Unreadable, match="too many false signatures"):
        members(database(CHAT, rows(*values), "DELETE FROM chat"))
