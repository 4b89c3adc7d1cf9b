import bz2
import gzip
import io
import os
import struct
import tarfile
import zipfile
from datetime import UTC, datetime

import pypdfium2
import pytest
from container_support import CUP_JPEG, PROSE, pdf
from hypothesis import given
from hypothesis import strategies as st
from support import results_by_path, run

from figleaf.media.containers.times import zip_time

SECONDS = int(datetime(2026, 6, 1, 21, 30, 1, tzinfo=UTC).timestamp())
IN_UTC, WALL_CLOCK = "2026-06-01T21:30:01+00:00", "2026-06-01T17:30:00"
DOS = (2026, 6, 1, 17, 30, 0)


def field(kind, layout, *values):
    return struct.pack(f"<HH{layout}", kind, struct.calcsize(f"<{layout}"), *values)


def ntfs(ticks):
    return field(0x000A, "4xHH3Q", 1, 24, ticks, 1, 2)


def zip_with(extra, dos=DOS, in_directory=None):
    info = zipfile.ZipInfo("a.jpg", dos)
    info.extra = extra
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(info, CUP_JPEG)
        info.extra = extra if in_directory is None else in_directory
    return buffer.getvalue()


def tar_with(seconds):
    info = tarfile.TarInfo("a.jpg")
    info.size, info.mtime = len(CUP_JPEG), seconds
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(info, io.BytesIO(CUP_JPEG))
    return buffer.getvalue()


def pdf_with(date):
    with pypdfium2.PdfDocument(pdf(("", []))) as document:
        attachment = document.new_attachment("a.txt")
        attachment.set_data(PROSE.encode())
        if date:
            attachment.set_str_value("ModDate", date)
        document.save(buffer := io.BytesIO())
    return buffer.getvalue()


EXTENDED = field(0x5455, "Bii", 3, SECONDS, 5)
ZIPS = {
    "extended": (zip_with(EXTENDED), IN_UTC),
    "after another": (zip_with(field(0x7875, "3x") + EXTENDED), IN_UTC),
    "local only": (zip_with(EXTENDED, in_directory=field(0x5455, "B", 3)), IN_UTC),
    "accessed only": (zip_with(field(0x5455, "Bi", 2, SECONDS)), WALL_CLOCK),
    "ntfs": (
        zip_with(EXTENDED + ntfs((SECONDS + 11_644_473_600) * 10**7 + 2_500_000)),
        "2026-06-01T21:30:01.250000+00:00",
    ),
    "ntfs unset": (zip_with(ntfs(0)), WALL_CLOCK),
    "ntfs absurd": (zip_with(ntfs(2**64 - 1) + EXTENDED), IN_UTC),
    "info-zip": (zip_with(field(0x5855, "ii", 5, SECONDS)), IN_UTC),
    "pkware": (zip_with(field(0x000D, "ii4x", 5, SECONDS)), IN_UTC),
    "1969": (
        zip_with(field(0x5455, "Bi", 1, -60), (1980, 1, 1, 0, 0, 0)),
        "1969-12-31T23:59:00+00:00",
    ),
    "2038": (
        zip_with(field(0x5455, "BI", 1, 2**31), (2038, 1, 18, 22, 14, 8)),
        "2038-01-19T03:14:08+00:00",
    ),
    "dos": (zip_with(b""), WALL_CLOCK),
    "no date": (zip_with(b"", (1980, 0, 0, 0, 0, 0)), None),
}
CONTAINERS = {
    **ZIPS,
    **{f"{name}, cut": (it[: it.rindex(b"PK\1\2")], time) for name, (it, time) in ZIPS.items()},
    "directory only": (zip_with(b"", in_directory=EXTENDED), IN_UTC),
    "appended": (b"MZ\0\1" * 99 + zip_with(EXTENDED, in_directory=b""), IN_UTC),
    "tar": (tar_with(SECONDS), IN_UTC),
    "gzip": (gzip.compress(CUP_JPEG, mtime=SECONDS), IN_UTC),
    "gzip unset": (gzip.compress(CUP_JPEG, mtime=0), None),
    "bzip2": (bz2.compress(CUP_JPEG), None),
    "pdf": (pdf_with("D:20260601180001-03'30'"), IN_UTC),
    "pdf utc": (pdf_with("D:20260601213001Z"), IN_UTC),
    "pdf no zone": (pdf_with("D:202606011730"), WALL_CLOCK),
    "pdf nonsense": (pdf_with("D:20261301"), None),
    "pdf unset": (pdf_with(None), None),
}


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    disk = tmp_path_factory.mktemp("times")
    for name, (data, _) in CONTAINERS.items():
        (disk / name).write_bytes(data)
    done = run("scan", disk, "--json", "--case", disk / "c.db", env={**os.environ, "TZ": "JST-9"})
    return {
        path.removeprefix(f"{disk}/").partition("!/")[0]: result
        for path, result in results_by_path(done.stdout).items()
        if "!/" in path
    }


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_members_time_is_in_utc_only_where_its_container_says_so(members, name):
    assert members[name]["modified"] == CONTAINERS[name][1]


@given(st.sampled_from([0x000A, 0x000D, 0x5455, 0x5855]), st.integers(0, 40), st.binary())
def test_a_damaged_extra_field_still_gives_a_time(kind, size, data):
    time = zip_time(DOS, struct.pack("<HH", kind, size) + data)
    assert time.tzinfo is UTC or time == datetime(*DOS)
