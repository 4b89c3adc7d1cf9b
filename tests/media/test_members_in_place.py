"""Members that are stored as they are get read from their container, without a copy."""

import io
import pickle
import random
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
from container_support import CUP_JPEG, FACE_JPEG, tarred, zipped

from figleaf.media.containers.window import SharedFile
from figleaf.scanning.unpacking import Address

stored = partial(zipped, method=zipfile.ZIP_STORED)


@pytest.mark.parametrize("pack", [stored, tarred])
def test_a_large_stored_member_needs_no_temporary_folder(scan, pack, tmp_path, monkeypatch):
    inner = pack({"cup.jpg": CUP_JPEG, "large.jpg": FACE_JPEG + bytes(33 << 20)})
    (path := tmp_path / "outer").write_bytes(pack({"inner": inner}))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "unmounted"))
    assert {
        it.path.removeprefix(str(path)): (it.status, it.flagged) for it in scan(path).files
    } == {
        "!/inner": ("ok", True),
        "!/inner!/cup.jpg": ("ok", False),
        "!/inner!/large.jpg": ("ok", True),
    }


def test_a_stored_member_with_a_wrong_checksum_is_never_clean(scan):
    archive = bytearray(stored({"cup.jpg": CUP_JPEG + bytes(40_000)}))
    archive[len(CUP_JPEG) + 1000] ^= 1  # after the image, so that only the checksum can tell
    [cup] = scan(archive).files
    assert (cup.status, cup.flagged) == ("partial", None) and "CRC" in cup.reason


@pytest.mark.parametrize("pack", [stored, tarred])
def test_a_stored_member_that_is_cut_short_is_never_clean(scan, pack):
    [cup] = scan(pack({"cup.jpg": CUP_JPEG + bytes(80_000)})[: len(CUP_JPEG) + 40_000]).files
    assert (cup.status, cup.flagged) == ("partial", None) and "cut short" in cup.reason


def test_an_address_opens_a_nested_member_after_pickling(tmp_path):
    inner = stored({"a.jpg": CUP_JPEG, "a.jpg.jpg": FACE_JPEG})
    (path := tmp_path / "outer.tar").write_bytes(tarred({"other": b"x", "in.zip": inner}))
    address = pickle.loads(pickle.dumps(Address(path.name, str(path), "!/in.zip!/a.jpg.jpg")))
    with closing(address.open()) as item:
        assert item.opened().read() == FACE_JPEG
    assert item.owned_container.owned_container.file.closed
    assert "not in its container" in str(address._replace(member="!/b").open().member.content)


def test_windows_on_several_threads_read_as_files_of_their_own(tmp_path):
    (path := tmp_path / "noise").write_bytes(data := random.Random(0).randbytes(300_000))

    def agrees(seed):
        draw = random.Random(seed).randrange
        start, size = draw(150_000), draw(150_000)
        window, copy = shared.window(start, size), io.BytesIO(data[start : start + size])
        steps = [(draw(size + 99), draw(-1, 30_000) if draw(9) else -1) for _ in range(100)]
        ours, right = ([(it.seek(at), it.read(n)) for at, n in steps] for it in (window, copy))
        return ours == right and window.seek(0, io.SEEK_END) == size

    with path.open("rb") as file, ThreadPoolExecutor(4) as pool:
        file.seek(7)
        shared = SharedFile(file)
        assert all(pool.map(agrees, range(16))) and file.tell() == 7
