"""Files that only a search of their holder's bytes finds."""

import bz2
import gzip
import lzma
import random
import struct
import subprocess
import tracemalloc
import zipfile
import zlib
from contextlib import closing
from io import BytesIO

import pytest
from container_support import CUP_JPEG, FACE_JPEG, PROSE, TOUR, compound, pdf, tarred, zipped
from PIL import Image

from figleaf.media.carving import search
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, TooLarge
from figleaf.media.errors import Unreadable
from figleaf.scanning.unpacking import item_named

FACE, CUP = (Image.open(BytesIO(it)).convert("RGB") for it in (FACE_JPEG, CUP_JPEG))
SMALL = CUP.resize((96, 64))
NOISE = bytes(16) + random.Random(0).randbytes(3000)


def saved(image, format, **options):
    image.save(buffer := BytesIO(), format, **options)
    return buffer.getvalue()


def frames(format):
    return saved(SMALL, format, save_all=True, append_images=[FACE.resize(SMALL.size)])


def streamed_zip(method):
    """Its sizes follow each entry, as when it is written to a pipe."""

    class Pipe(BytesIO):
        def seek(self, *_):
            raise OSError

    with zipfile.ZipFile(pipe := Pipe(), "w", method) as archive:
        archive.writestr("a.zip", zipped({"b.txt": PROSE}))
        archive.writestr("c.jpg", saved(SMALL, "JPEG"))
    return pipe.getvalue()


def zip64(data):
    with (
        zipfile.ZipFile(buffer := BytesIO(), "w") as archive,
        archive.open("a.txt", "w", force_zip64=True) as entry,
    ):
        entry.write(data)
    return buffer.getvalue()


def zstd(data):
    """In raw blocks."""
    blocks = [data[at : at + 100] for at in range(0, len(data), 100)]
    return b"\x28\xb5\x2f\xfd\0\x58" + b"".join(
        (len(block) << 3 | (number == len(blocks))).to_bytes(3, "little") + block
        for number, block in enumerate(blocks, 1)
    )


def psd(image):
    header = struct.pack(">4sH6xHIIHH14x", b"8BPS", 1, 3, image.height, image.width, 8, 3)
    return header + b"".join(it.tobytes() for it in image.split())


def seven_zip(data, index=b"\1\0"):
    """Only its outline."""
    pointer = struct.pack("<QQI", len(data), len(index), zlib.crc32(index))
    return (
        b"7z\xbc\xaf\x27\x1c\0\4" + struct.pack("<I", zlib.crc32(pointer)) + pointer + data + index
    )


def rar(data):
    """Only its outline, in version 5."""

    def block(*fields):
        header = bytes([len(fields), *fields])
        return struct.pack("<I", zlib.crc32(header)) + header

    return b"Rar!\x1a\7\1\0" + block(1, 0, 0) + block(2, 2, len(data)) + data + block(5, 0, 0)


FILES = {
    "baseline.jpg": saved(SMALL, "JPEG"),
    "progressive.jpg": saved(SMALL, "JPEG", progressive=True),
    "restarts.jpg": saved(SMALL, "JPEG", restart_marker_blocks=2),
    "pages.jpg": frames("MPO"),
    "still.png": saved(SMALL, "PNG"),
    "moving.png": frames("PNG"),
    "moving.gif": frames("GIF"),
    "plain.bmp": saved(SMALL, "BMP"),
    "lossy.webp": saved(SMALL, "WEBP"),
    "lossless.webp": saved(SMALL, "WEBP", lossless=True),
    "moving.webp": frames("WEBP"),
    "lzw.tif": saved(SMALL, "TIFF", compression="tiff_lzw"),
    "strips.tif": saved(SMALL, "TIFF", compression="jpeg", strip_size=4096),
    "big.tif": saved(SMALL, "TIFF", big_tiff=True),
    "boxed.jp2": saved(SMALL, "JPEG2000"),
    "bare.j2k": saved(SMALL, "JPEG2000", no_jp2=True),
    "pngs.ico": saved(SMALL, "ICO"),
    "bitmaps.ico": saved(SMALL, "ICO", bitmap_format="bmp"),
    "flat.psd": psd(SMALL),
    "deflated.zip": zipped({"a.txt": PROSE}),
    "large.zip": zip64(PROSE.encode()),
    "streamed.zip": streamed_zip(zipfile.ZIP_DEFLATED),
    "stored.zip": streamed_zip(zipfile.ZIP_STORED),
    "one.tar": tarred({"a.txt": PROSE.encode()})[:2048],
    "twice.gz": 2 * gzip.compress(PROSE.encode()),
    "one.bz2": bz2.compress(PROSE.encode()),
    "one.xz": lzma.compress(PROSE.encode()),
    "raw.zst": zstd(4 * PROSE.encode()),
    "one.7z": seven_zip(PROSE.encode()),
    "one.rar": rar(PROSE.encode()),
    "page.pdf": pdf((PROSE, [])),
    "one.ole": compound("Data", 50 * PROSE.encode()),
}
PICTURES = list(FILES)[: list(FILES).index("deflated.zip")]


def members_of(data, name="", progress=lambda _: None, only=None):
    holder = Holder(BytesIO(data) if isinstance(data, bytes) else data, name)
    if not search.may_hold_more(holder):
        return []
    return list(search.carved_members(holder, ExpansionBudget(holder.size, progress, only)))


def contents(data, name=""):
    return [it.content.read() for it in members_of(data, name)]


def with_segment(jpeg, marker, body):
    return jpeg[:2] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + jpeg[2:]


def with_thumbnail(jpeg, thumbnail):
    entries = struct.pack("<HHHIIHHIII", 2, 513, 4, 1, 44, 514, 4, 1, len(thumbnail), 0)
    tiff = b"II*\0" + struct.pack("<IHI", 8, 0, 14) + entries + thumbnail
    return with_segment(jpeg, 0xE1, b"Exif\0\0" + tiff)


def with_chunk(png, body):
    chunk = b"prVt" + body
    return png[:33] + len(body).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) + png[33:]


@pytest.fixture
def results(scan, tmp_path):
    """Of a file's members by name, and its own under the empty one."""

    def by_name(data, name="holder.bin"):
        (path := tmp_path / name).write_bytes(data)
        found = [holder := scan(path), *getattr(holder, "files", ())]
        return {it.path.removeprefix(str(path)).removeprefix("!/"): it for it in found}

    return by_name


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_found_to_the_byte(name):
    (member,) = members_of(NOISE + FILES[name] + NOISE)
    assert member.name == f"offset-{len(NOISE)}.{name.split('.')[1]}"
    assert (member.offset, member.damage) == (len(NOISE), None)
    assert member.content.read() == FILES[name]


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_holds_only_what_follows_it(name):
    assert contents(FILES[name]) == []
    assert contents(FILES[name] + FACE_JPEG) == [FACE_JPEG]


@pytest.mark.parametrize("seed", range(20))
def test_files_in_any_order_and_at_any_offset_are_all_found(seed):
    chance = random.Random(seed)
    files = chance.sample(list(FILES.values()), 12)
    gaps = (chance.randbytes(chance.choice([0, 1, 2, 511, 70_001])) for _ in files)
    assert contents(NOISE + b"".join(map(bytes.__add__, gaps, files))) == files


def test_a_signature_is_found_across_the_edge_of_a_block():
    for name in ("still.png", "one.tar"):
        for before in (*range(-1, 10), *range(256, 264)):
            assert contents(bytes((1 << 17) - before) + FILES[name]) == [FILES[name]]


@pytest.mark.parametrize("name", FILES)
def test_a_cut_file_does_not_swallow_those_after_it(name):
    chance, whole = random.Random(name), [FILES["still.png"], CUP_JPEG]
    for _ in range(10):
        cut = FILES[name][: chance.randrange(8, len(FILES[name]))]
        assert set(whole) <= set(all_levels(NOISE + cut + b"".join(whole) + NOISE)), len(cut)


def all_levels(data):
    for member in members_of(data):
        if not isinstance(member.content, Exception):
            yield (inner := member.content.read())
            yield from all_levels(inner)


@pytest.mark.parametrize("name", FILES)
def test_a_bare_header_is_no_file(name):
    for length in (4, 8, 16, 20):
        for filler in (bytes(3000), NOISE[16:]):
            finds = members_of(NOISE + FILES[name][:length] + filler)
            assert [it.name for it in finds] == [], length


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow's, of damaged metadata
def test_damage_gives_finds_within_the_holder(seed):
    chance = random.Random(seed)
    for file in FILES.values():
        data = bytearray(file)
        for _ in range(3):
            at = chance.randrange(chance.choice([64, len(data)]))
            data[at : at + 4] = chance.choice([bytes(4), b"\xff" * 4, chance.randbytes(4)])
        for member in members_of(holder := b"\0" + bytes(data)):
            if not isinstance(member.content, Exception) and "rebuilt" not in str(member.damage):
                assert holder[member.offset :].startswith(member.content.read() or b"nothing")


THUMBNAIL = saved(FACE.resize((160, 160)), "JPEG")
HOLDERS = {
    "appended.jpg": CUP_JPEG + FACE_JPEG,
    "thumbnail.jpg": with_thumbnail(CUP_JPEG, THUMBNAIL),
    "chunk.png": with_chunk(FILES["still.png"], FACE_JPEG),
    "archive.jpg": CUP_JPEG + zipped({"a.jpg": FACE_JPEG}) + NOISE,
    "cache_0": NOISE + gzip.compress(FACE_JPEG) + NOISE,
    "letter.txt": 200 * f"{PROSE}\n".encode() + FACE_JPEG,
}


@pytest.mark.parametrize("name", HOLDERS)
def test_a_holder_is_flagged_for_what_it_holds(results, name):
    found = results(HOLDERS[name], name)
    assert found.pop("").flagged
    assert any(it.flagged and it.offset for it in found.values())


def test_the_clip_of_a_motion_photo_is_a_video(results):
    clip = results(CUP_JPEG + TOUR, "motion.jpg")[f"offset-{len(CUP_JPEG)}.mp4"]
    assert (clip.kind, clip.status, clip.flagged) == ("video", "ok", True)


def test_a_find_can_be_opened_again_by_its_name(tmp_path):
    (path := tmp_path / "cache").write_bytes(data := NOISE + CUP_JPEG + FACE_JPEG)
    name = f"offset-{data.index(FACE_JPEG)}.jpg"
    assert [it.name for it in members_of(data, only=f"!/{name}")] == [name]
    with closing(item_named(f"{path}!/{name}")) as item:
        assert item.opened().read() == FACE_JPEG


def test_a_cut_find_is_judged_and_never_clean(results):
    found = results(NOISE + CUP_JPEG[: len(CUP_JPEG) // 2])
    member = found[f"offset-{len(NOISE)}.jpg"]
    assert (member.status, found[""].flagged) == ("partial", None)
    assert "cut short" in member.reason


def test_each_picture_of_a_thumbnail_cache_is_a_member(results):
    pictures = [*[FILES["baseline.jpg"]] * 30, THUMBNAIL, *[FILES["baseline.jpg"]] * 9]
    entries = (b"CMMM" + struct.pack("<I48x", 56 + len(it)) + it for it in pictures)
    found = results(b"CMMM" + bytes(20) + b"".join(entries), "thumbcache_256.db")
    assert found.pop("").flagged
    in_order = sorted(found.values(), key=lambda it: it.offset)
    assert [it.flagged for it in in_order] == [it is THUMBNAIL for it in pictures]


PART = b"--frame\r\nContent-Type: image/jpeg\r\nX-Timestamp: 1700000000.000000\r\n%b\r\n%b\r\n"


@pytest.mark.parametrize("is_multipart", [False, True])
def test_motion_jpeg_stays_one_video(results, is_multipart):
    def recording(pictures):
        return b"".join(PART % (b"", it) if is_multipart else it for it in pictures)

    name, run = "camera" if is_multipart else "camera.mjpeg", [FILES["baseline.jpg"]] * 30
    found = results(recording(run), name)
    assert (list(found), found[""].kind) == ([""], "video")
    assert contents(recording([*run, run[0][:100], *run]), name) == []
    assert contents(recording([*run, FACE_JPEG, *run]), name) == [FACE_JPEG]


def test_photos_in_a_form_are_no_recording():
    part = PART % (b'Content-Disposition: form-data; name="photo"\r\n', CUP_JPEG)
    assert contents(2 * part) == [CUP_JPEG, CUP_JPEG]


def test_a_program_gives_its_compressed_pictures_and_not_its_compressed_code():
    program, picture = b"\x7fELF" + NOISE, gzip.compress(CUP_JPEG)
    code = NOISE.join([lzma.compress(program), zstd(program), gzip.compress(PROSE.encode())])
    assert contents(program + code + NOISE + picture) == [picture]
    assert len(contents(NOISE + code)) == 3


def test_a_gain_map_is_found_though_pages_are_not():
    data = with_segment(FILES["pages.jpg"], 0xE1, b'http://ns.adobe.com/xap/1.0/\0 hdrgm:Version="')
    (member,) = members_of(data)
    assert member.offset == data.rindex(b"\xff\xd8\xff")


def test_sensor_data_is_no_picture():
    lossless = FACE_JPEG.replace(b"\xff\xc0\0\x11", b"\xff\xc3\0\x11")
    assert contents(NOISE + lossless.replace(b"\0\x3f\0", b"\1\0\0", 1)) == []


@pytest.mark.parametrize("subsampling", [0, 1, 2])
def test_a_jpeg_whose_tables_are_lost_is_rebuilt(results, subsampling):
    data = bytes(512) + saved(FACE, "JPEG", subsampling=subsampling)[512:]
    (member,) = members_of(data)
    assert Image.open(member.content).size == FACE.size
    result = results(data)[member.name]
    assert (result.flagged, result.status) == (True, "partial")


@pytest.mark.parametrize("is_progressive", [False, True])
def test_a_jpeg_that_lost_only_metadata_keeps_its_pixels(is_progressive):
    jpeg = with_segment(saved(CUP, "JPEG", progressive=is_progressive), 0xE1, bytes(900))
    (member,) = members_of(bytes(512) + jpeg[512:])
    assert Image.open(member.content).tobytes() == Image.open(BytesIO(jpeg)).tobytes()


def test_a_jpeg_that_cannot_be_rebuilt_keeps_its_holder_from_being_clean(results):
    jpeg = saved(FACE, "JPEG", optimize=True)
    holder = results(CUP_JPEG + jpeg[jpeg.index(b"\xff\xda") :], "photo.jpg")[""]
    assert holder.flagged is None
    assert f"at byte {len(CUP_JPEG):,}" in holder.reason


@pytest.mark.slow
def test_a_million_false_signatures_are_refused(results):
    holder = results(CUP_JPEG + b"\x89PNG\r\n\x1a\n" * 1_000_000, "photo.jpg")[""]
    assert holder.flagged is None
    assert "too many false signatures" in holder.reason


def test_the_limit_on_false_signatures_grows_with_the_file(monkeypatch):
    monkeypatch.setattr(search, "FREE_FALSE_CANDIDATES", 10)
    assert contents(b"\x89PNG\r\n\x1a\n".rjust(1024) * 100 + FACE_JPEG) == [FACE_JPEG]
    with pytest.raises(Unreadable, match="too many false signatures"):
        contents(b"\x89PNG\r\n\x1a\n".rjust(64) * 100)


def test_candidates_that_each_read_far_are_refused(monkeypatch):
    monkeypatch.setattr(search, "FREE_READ_BYTES", 0)
    endless_comment = b"GIF89a\1\0\1\0\0\0\0!\xfe".ljust(256, b"\xff").replace(b"\0", b"\1")
    with pytest.raises(Unreadable, match="readings of the file"):
        contents(b"\0" + endless_comment * 1000)


@pytest.mark.slow
def test_measuring_a_bomb_is_paid_for():
    with pytest.raises(TooLarge):
        contents(NOISE + 200 * bz2.compress(bytes(1_000_000)))


def test_an_ole_table_that_loops_is_given_up_quickly():
    data = bytearray(FILES["one.ole"][:524])
    data[44:48], data[68:72], data[512:] = b"\xff" * 4, bytes(4), bytes(12)
    reports = []
    assert members_of(b"\0" + bytes(data), progress=reports.append) == []
    assert len(reports) == 1  # one for the block, and none for reading far


def test_the_search_streams_and_reports(tmp_path):
    with (tmp_path / "large").open("w+b") as file:
        file.seek(size := 64_000_000)
        file.write(FACE_JPEG)
        members_of(NOISE)
        reports = []
        tracemalloc.start()
        try:
            (member,) = members_of(file, progress=reports.append)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert member.offset == size
    assert peak < size / 10
    assert len(reports) > 10


@pytest.mark.parametrize(
    ("command", "suffix"),
    [
        pytest.param("zstd -q a.png -o out", "zst", marks=pytest.mark.needs("zstd")),
        pytest.param("zstd -q --no-check <a.png >out", "zst", marks=pytest.mark.needs("zstd")),
        pytest.param("gcab -cz out a.png", "cab", marks=pytest.mark.needs("gcab")),
        pytest.param("cjxl --container=1 a.png out", "jxl", marks=pytest.mark.needs("cjxl")),
    ],
)
def test_what_other_programs_write_is_found_to_the_byte(tmp_path, command, suffix):
    FACE.save(tmp_path / "a.png")
    subprocess.run(command, shell=True, check=True, cwd=tmp_path, capture_output=True)
    (member,) = members_of(NOISE + (written := (tmp_path / "out").read_bytes()) + NOISE)
    assert (member.name.split(".")[1], member.content.read()) == (suffix, written)
