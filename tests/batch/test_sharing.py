"""One container's members, shared among workers."""

import io
import random

import pytest
from container_support import CUP_JPEG, FACE_JPEG, PROSE, marked_encrypted, zipped
from PIL import Image
from support import FACES, results_by_path, run, start

import figleaf
from figleaf.options import MOST_THREADS, usable_cores

WORKERS = min(usable_cores(), MOST_THREADS) + 1  # more than one worker has threads


def small(jpeg):
    Image.open(io.BytesIO(jpeg)).resize((128, 128)).save(saved := io.BytesIO(), "JPEG")
    return saved.getvalue()


def many_members(count, seed):
    chance, cup, face = random.Random(seed), small(CUP_JPEG), small(FACE_JPEG)
    kinds = [
        lambda: cup + chance.randbytes(4),
        lambda: face + chance.randbytes(4),
        lambda: f"{PROSE} It took {chance.randrange(99)} minutes.".encode(),
        lambda: zipped({"inner.jpg": face + chance.randbytes(4)}),
        lambda: marked_encrypted(zipped({"locked": b"x"})),
        lambda: cup[:1500],
    ]
    return {f"{number}": chance.choice(kinds)() for number in range(count)}


def printed(output):
    return figleaf.rank(map(figleaf.Result.model_validate, results_by_path(output).values()))


@pytest.mark.slow
def test_workers_that_share_a_container_give_what_one_does_up_to_its_limit(tmp_path):
    members = many_members(900, seed=1)
    bomb = zipped({"zeros.zip": zipped({"zeros": bytes(30 << 20)})})
    members |= {f"bomb-{number}": bomb for number in range(12)}
    (path := tmp_path / "a.zip").write_bytes(zipped(members))
    alone = figleaf.scan(path, FACES)
    assert any("expands past the limit" in (it.reason or "") for it in alone.files)
    shared = printed(run("scan", path, "--json", "--policy", FACES, "--workers", WORKERS).stdout)
    assert [it for it in shared if it.path != str(path)] == alone.files


@pytest.mark.slow
def test_a_worker_that_dies_with_shared_members_loses_none(tmp_path):
    (path := tmp_path / "a.zip").write_bytes(zipped(many_members(1500, seed=2)))
    scan = start(path, "--policy", FACES, "--workers", WORKERS, "--case", tmp_path / "case.db")
    # The other workers are started only to take members.
    first = "".join(scan.stdout.readline() for _ in range(1200))
    _, taker = sorted(scan.children(), key=lambda it: it.pid)[-2:]
    taker.kill()
    shared = {it.path: (it.status, it.flagged) for it in printed(first + scan.stdout.read())}
    scan.communicate()
    alone = figleaf.scan(path, FACES)
    assert shared == {it.path: (it.status, it.flagged) for it in (alone, *alone.files)}
