"""One container's members, shared among workers."""

import random
import signal
import time

import psutil
import pytest
from container_support import CUP_JPEG, FACE_JPEG, PROSE, marked_encrypted, zipped
from support import FACES, results_by_path, run, start

import figleaf


def many_members(count, seed):
    chance = random.Random(seed)
    kinds = [
        lambda: CUP_JPEG + chance.randbytes(4),
        lambda: FACE_JPEG + chance.randbytes(4),
        lambda: f"{PROSE} It took {chance.randrange(99)} minutes.".encode(),
        lambda: zipped({"inner.jpg": FACE_JPEG + chance.randbytes(4)}),
        lambda: marked_encrypted(zipped({"locked": b"x"})),
        lambda: CUP_JPEG[:9000],
    ]
    return {f"{number}": chance.choice(kinds)() for number in range(count)}


def printed(output):
    return figleaf.rank(map(figleaf.Result.model_validate, results_by_path(output).values()))


@pytest.mark.slow
def test_workers_that_share_a_container_give_what_one_does_up_to_its_limit(tmp_path):
    members = many_members(900, seed=1)
    bomb = zipped({"zeros.zip": zipped({"zeros": bytes(50 << 20)})})
    members |= {f"bomb-{number}": bomb for number in range(80)}
    (path := tmp_path / "a.zip").write_bytes(zipped(members))
    alone = figleaf.scan(path, FACES)
    assert any("expands past the limit" in (it.reason or "") for it in alone.files)
    shared = printed(run("scan", path, "--json", "--policy", FACES, "--workers", 3).stdout)
    assert [it for it in shared if it.path != str(path)] == alone.files


@pytest.mark.slow
def test_a_worker_that_dies_with_shared_members_loses_none(tmp_path):
    (path := tmp_path / "a.zip").write_bytes(zipped(many_members(2000, seed=2)))
    case = tmp_path / "case.db"
    with (tmp_path / "out").open("w+") as out:
        scan = start(
            "scan", path, "--json", "--policy", FACES, "--workers", 2, "--case", case, stdout=out
        )
        busy = []
        while len(busy) < 2:  # a second worker is started only to take members
            assert scan.poll() is None
            time.sleep(0.1)
            busy = [it for it in psutil.Process(scan.pid).children() if it.cpu_times().user > 2]
        max(busy, key=psutil.Process.create_time).send_signal(signal.SIGKILL)
        scan.communicate()
        out.seek(0)
        shared = {it.path: (it.status, it.flagged) for it in printed(out.read())}
    alone = figleaf.scan(path, FACES)
    assert shared == {it.path: (it.status, it.flagged) for it in (alone, *alone.files)}
