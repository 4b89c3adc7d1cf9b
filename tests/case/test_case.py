import csv
import hashlib
import io
import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
import zipfile
from contextlib import closing
from multiprocessing.connection import Pipe, wait
from pathlib import Path

import pytest
from container_support import CUP_JPEG, FACE_JPEG, PROSE, TOUR, zipped
from support import (
    COMMAND,
    FACES,
    FORMATS,
    exported,
    in_namespace,
    results_by_path,
    run,
    start,
    write_photos,
)

import figleaf
from figleaf.batch import process_pool


@pytest.fixture
def disk(tmp_path):
    (root := tmp_path / "disk" / "inner").mkdir(parents=True)
    for name, data in {
        "face.jpg": FACE_JPEG,
        "cup.jpg": CUP_JPEG,
        "tour.mp4": TOUR,
        "note.txt": PROSE.encode(),
        "a.zip": zipped({"b.png": FACE_JPEG + b"!", "c.bin": bytes(range(32)) * 9}),
    }.items():
        (root / name).write_bytes(data)
    return root.parent


@pytest.fixture
def case(tmp_path):
    return tmp_path / "case.db"


def scan_into(case, *arguments, **options):
    return run("scan", *arguments, "--case", case, "--policy", FACES, "--json", **options)


def last_counts(case):
    return json.loads(run("status", case, "--json").stdout)["runs"][-1]["counts"]


def test_the_case_holds_what_was_printed_with_hashes_and_times(disk, case, scan):
    os.utime(disk / "inner/face.jpg", (86400, 10**9))
    printed = results_by_path(scan_into(case, disk).stdout)
    assert exported(case) == printed and len(printed) == 7
    face = printed[f"{disk}/inner/face.jpg"]
    assert (face["size"], face["modified"]) == (len(FACE_JPEG), "2001-09-09T01:46:40+00:00")
    assert face["accessed"].startswith("1970-01-02")
    assert (disk / "inner/face.jpg").stat().st_atime == 86400
    for result, data in (
        (face, FACE_JPEG),
        (printed[f"{disk}/inner/a.zip!/b.png"], FACE_JPEG + b"!"),
    ):
        for name in ("md5", "sha1", "sha256"):
            assert result[name] == hashlib.new(name, data).hexdigest()
    assert face["objects"] == json.loads(scan(FACE_JPEG).model_dump_json())["objects"]
    assert sorted(case.parent.iterdir()) == [case, disk]


@pytest.mark.needs("strace")
def test_a_repeat_opens_no_file_and_says_the_same(disk, case, tmp_path):
    first = scan_into(case, disk, "--fail-if-flagged")
    again = subprocess.run(
        ["strace", "-f", "-o", tmp_path / "calls", "-e", "trace=openat", *first.args],
        capture_output=True, text=True,
    )  # fmt: skip
    assert results_by_path(again.stdout) == results_by_path(first.stdout)
    assert again.returncode == first.returncode == 3
    calls = (tmp_path / "calls").read_text()
    assert f"{disk}/inner" in calls and f"{disk}/inner/" not in calls


@pytest.mark.slow
def test_changed_files_errors_and_changed_settings_are_read_again(disk, case):
    cup, face = disk / "inner/cup.jpg", disk / "inner/face.jpg"
    size = max(len(CUP_JPEG), len(FACE_JPEG))
    cup.write_bytes(CUP_JPEG.ljust(size, b"\0"))
    (disk / "broken.mp4").write_bytes(b"no video")
    scan_into(case, disk)
    assert scan_into(case, disk).returncode == 1 and last_counts(case) == {
        "read": 1,
        "unchanged": 5,
    }

    before = cup.stat()  # the same size and time, as someone would leave who hides a change
    cup.write_bytes(FACE_JPEG.ljust(size, b"\0"))
    os.utime(cup, ns=(before.st_atime_ns, before.st_mtime_ns))
    (disk / "inner/a.zip").write_bytes(zipped({"other.jpg": CUP_JPEG}))
    (disk / "broken.mp4").unlink()
    face.unlink()
    scan_into(case, disk)
    now = exported(case)
    assert now[str(cup)]["flagged"] and now[str(face)]["presence"] == "gone"
    assert [path for path in now if "!/" in path] == [f"{disk}/inner/a.zip!/other.jpg"]
    old = exported(case, "--replaced")
    assert old[str(cup)]["flagged"] is False and old[f"{disk}/inner/a.zip!/b.png"]["flagged"]

    run("scan", disk, "--case", case)
    assert list(exported(case, "--flagged")) == [
        str(face)
    ]  # which is gone, and was not judged anew
    assert last_counts(case)["read"] == 4


@pytest.mark.slow
def test_a_split_archive_is_read_again_when_another_volume_comes_or_changes(tmp_path, case):
    def flagged(second_picture):
        whole = zipped({"a.jpg": CUP_JPEG, "b.jpg": second_picture}, zipfile.ZIP_STORED)
        (folder / "a.zip.002").write_bytes(whole[cut:])
        return {
            Path(it.path).name
            for it in figleaf.triage(folder, case=case, policy=FACES)
            if it.flagged
        }

    (folder := tmp_path / "files").mkdir()
    cut = len(CUP_JPEG) // 2
    (folder / "a.zip.001").write_bytes(zipped({"a.jpg": CUP_JPEG}, zipfile.ZIP_STORED)[:cut])
    assert not any(it.flagged for it in figleaf.triage(folder, case=case, policy=FACES))
    assert flagged(FACE_JPEG) == {"a.zip.001", "b.jpg"}
    assert flagged(CUP_JPEG) == set()
    scan_into(case, folder)
    assert last_counts(case) == {"unchanged": 2}


@pytest.mark.slow
def test_identical_files_are_judged_once_and_listed_everywhere(tmp_path, case):
    (disk := tmp_path / "disk").mkdir()
    (disk / "0.mp4").write_bytes(TOUR)

    def seconds_with(case):
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        scan_into(case, disk, "--fps", "all", "--workers", 2)
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before

    one = seconds_with(tmp_path / "one.db")
    for number in range(1, 60):
        (disk / f"{number}.{'mov' if number % 2 else 'dat'}").write_bytes(TOUR)
    (disk / "z.zip").write_bytes(zipped({str(number): TOUR for number in range(40)}))
    assert seconds_with(case) < 5 * one  # of processor time, for a hundred copies
    films = exported(case, "--kind", "video").values()
    assert len(films) == 100 and len({json.dumps(film["segments"]) for film in films}) == 1


@pytest.mark.slow
def test_the_same_bytes_under_a_name_that_matters_are_judged_apart(tmp_path, case):
    for name in ("a.txt", "b.jpg"):
        (tmp_path / name).write_text(PROSE)
    results = results_by_path(scan_into(case, tmp_path).stdout)
    assert [results[path]["status"] for path in sorted(results)] == ["ok", "error"]


@pytest.mark.slow
@pytest.mark.parametrize("is_copy", [False, True])
def test_a_disk_is_known_again_at_another_path(disk, case, tmp_path, is_copy):
    scan_into(case, disk)
    before, elsewhere = exported(case), tmp_path / "mounted elsewhere"
    if is_copy:
        shutil.copytree(disk, elsewhere)
        shutil.rmtree(disk)
    else:
        disk.rename(elsewhere)
    scan_into(case, disk)  # the old command, by mistake
    assert "is now at" in scan_into(case, elsewhere).stderr
    after = exported(case)
    assert list(after) == [path.replace(str(disk), str(elsewhere)) for path in before]
    assert {result["presence"] for result in after.values()} == {"present"}
    assert last_counts(case) == {"read" if is_copy else "unchanged": 5}


@pytest.mark.slow
def test_two_disks_may_change_places_and_a_second_copy_is_another_disk(tmp_path, case):
    a, b = write_photos(tmp_path / "a", 4), write_photos(tmp_path / "b", 3, first=2)
    scan_into(case, a, b)
    for old, new in ((a, tmp_path / "c"), (b, a), (tmp_path / "c", b)):
        old.rename(new)
    scan_into(case, a, b)
    assert last_counts(case) == {"unchanged": 7} and len(exported(case)) == 7
    scan_into(case, shutil.copytree(a, tmp_path / "copy"))
    assert len(exported(case)) == 10


@pytest.mark.slow
def test_a_file_has_one_result_however_it_is_named(disk, case):
    scan_into(case, disk / "inner/face.jpg")
    scan_into(case, "inner", cwd=disk)
    scan_into(case, disk)
    assert len(exported(case)) == 7 and last_counts(case) == {"unchanged": 5}
    assert all(path.startswith(str(disk)) for path in exported(case))


@pytest.fixture(scope="module")
def two_folders(tmp_path_factory):
    """With the results of a scan that nothing stopped."""
    root = tmp_path_factory.mktemp("two")
    folders = [write_photos(root / "a", 150), write_photos(root / "b", 150, first=130)]
    members = {path.name: path.read_bytes() + b"!" for path in folders[0].iterdir()}
    (folders[0] / "0075.zip").write_bytes(zipped(members))
    scan_into(root / "whole.db", *folders)
    return folders, list(exported(root / "whole.db").items())


@pytest.mark.realtime
def test_scans_that_are_killed_add_up_to_one_that_was_not(two_folders, case):
    folders, whole = two_folders
    chance = random.Random(0)
    for number in range(6):
        held = len(exported(case)) if number else 0
        process = start(*folders, "--case", case, "--policy", FACES)
        printed = [json.loads(process.stdout.readline()) for _ in range(min(held + 1, 300))]
        time.sleep(chance.random() / 20)
        os.killpg(process.pid, signal.SIGKILL if number else signal.SIGINT)
        messages = process.communicate()[1]
        assert number or (process.returncode == 130 and "unfinished" in messages)
        assert {result["path"] for result in printed} <= exported(case).keys()
        assert "unfinished" in run("export", case).stderr
    scan_into(case, *folders)
    assert list(exported(case).items()) == whole and len(whole) == 451
    assert run("export", case).stderr == ""
    runs = json.loads(run("status", case, "--json").stdout)["runs"]
    assert [each["outcome"] for each in runs] == ["interrupted", *["unfinished"] * 5, "finished"]


@pytest.mark.needs("unshare")
@pytest.mark.parametrize("kilobytes", [400, 900])
def test_a_full_disk_stops_the_scan_and_loses_nothing(two_folders, tmp_path, kilobytes):
    folders, whole = two_folders
    script = f"""mount -t tmpfs -o size={kilobytes}k none "$1" && cd "$1" && shift || exit 77
        "$@" >/dev/null; echo "status $?" >&2
        mount -o remount,size=50m "$PWD" && "$@" >/dev/null && "$1" export case.db"""
    scanning = [*COMMAND, "scan", *folders, "--case", "case.db", "--policy", FACES]
    done = in_namespace("-rm", script, tmp_path, *scanning)
    if done.returncode == 77:
        pytest.skip("cannot mount")
    assert "full" in done.stderr and "unfinished" in done.stderr and "status 1" in done.stderr
    assert "Traceback" not in done.stderr and list(results_by_path(done.stdout).items()) == whole


@pytest.mark.slow
def test_it_can_be_read_but_not_written_while_a_scan_runs(two_folders, case):
    folders, whole = two_folders
    process = start(*folders, "--case", case, "--policy", FACES)
    process.stdout.readline()
    process.suspend()
    try:
        during, second = run("export", case), scan_into(case, *folders)
    finally:
        process.resume()
    process.communicate()
    assert "unfinished" in during.stderr and 0 < len(results_by_path(during.stdout)) < len(whole)
    assert second.returncode == 2 and "another scan" in second.stderr
    assert list(exported(case).items()) == whole


@pytest.mark.needs("unshare")
def test_a_case_in_a_read_only_folder_exports_whole_and_stays_unchanged(disk, tmp_path):
    (share := tmp_path / "share").mkdir()
    scan_into(case := share / "case.db", disk)
    before = case.read_bytes()
    script = 'mount --bind "$1" "$1" && mount -o remount,bind,ro "$1" || exit 77; shift; "$@"'
    done = in_namespace("-rm", script, share, *COMMAND, "export", case)
    if done.returncode == 77:
        pytest.skip("cannot mount")
    assert results_by_path(done.stdout) == exported(case) and len(done.stdout.splitlines()) == 7
    assert case.read_bytes() == before and list(share.iterdir()) == [case]


@pytest.mark.slow
def test_only_a_case_is_opened_as_one(disk, case, tmp_path):
    with closing(sqlite3.connect(other := tmp_path / "other.db")) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (a)")
    for path in (other, disk / "inner/cup.jpg", disk):
        before = path.stat()
        for done in (scan_into(path, disk), run("export", path)):
            assert done.returncode == 2 and "not a figleaf case" in done.stderr
        assert path.stat().st_mtime_ns == before.st_mtime_ns
    assert scan_into(case, disk, "--device", "abacus").returncode == 2 and not case.exists()
    scan_into(case, disk)
    with closing(sqlite3.connect(case)) as database:
        database.execute("PRAGMA user_version = 99")
    assert "newer figleaf" in run("export", case).stderr


def test_a_case_of_format_1_opens_whole_and_carries_on(disk, case):
    kept = FORMATS / "case_format_1"
    with closing(sqlite3.connect(case)) as database:
        database.executescript((kept / "case.sql").read_text())
    expected = results_by_path((kept / "export.jsonl").read_text())
    assert list(exported(case)) == list(expected)
    for path, result in exported(case).items():
        assert figleaf.Result(**result) == figleaf.Result(**expected[path])
    scan_into(case, disk)
    assert len(exported(case)) == len(expected) + 7


def test_the_log_says_how_each_run_was_made(disk, case):
    made = next(
        iter(results_by_path(scan_into(case, disk / "inner/cup.jpg", "--fps", 6).stdout).values())
    )
    [logged] = json.loads(run("status", case, "--json").stdout)["runs"]
    assert (logged["version"], logged["fps"]) == (figleaf.__version__, "6")
    assert (
        made["provenance"]["models"][0] in logged["models"] and logged["began"] <= logged["ended"]
    )
    assert logged["policy"]["severity"] == {"FACE_FEMALE": 1, "FACE_MALE": 2}
    assert "The case is finished." in run("status", case).stdout


@pytest.mark.slow
def test_python_writes_and_reads_the_same_case(disk, case):
    results = figleaf.rank(figleaf.triage(disk, case=case, policy=FACES))
    with figleaf.Case(case) as opened:
        assert opened.is_finished and list(opened.results()) == results
        assert [each.kind for each in opened.results(kind="video", flagged=True)] == ["video"]
    scan_into(case, disk)
    assert last_counts(case) == {"unchanged": 5}


@pytest.mark.slow
def test_exports_are_ranked_and_filtered(disk, case):
    (disk / "broken.mp4").write_bytes(b"no video")
    scan_into(case, disk)
    ranked = figleaf.rank(figleaf.Result(**result) for result in exported(case).values())
    assert list(exported(case)) == [result.path for result in ranked]
    for arguments, test in [
        (["--flagged"], lambda it: it.flagged),
        (["--min-severity", 1, "--kind", "IMAGE"], lambda it: it.severity and it.kind == "image"),
        (["--status", "error", "--status", "skipped"], lambda it: it.score is None),
        (["--min-score", 0.5], lambda it: (it.score or 0) >= 0.5),
        (["--label", "face_female"], lambda it: it.objects or it.segments),
        (["--under", disk / "inner/a.zip"], lambda it: "a.zip" in it.path),
        (["--under", f"{disk}/inner/"], lambda it: "inner" in it.path),
        (["--limit", 2], lambda it: it in ranked[:2]),
    ]:
        assert list(exported(case, *arguments)) == [it.path for it in ranked if test(it)] != []


@pytest.mark.slow
def test_csv_keeps_names_as_text_and_replaces_no_file_unasked(tmp_path, case):
    (disk := tmp_path / "disk").mkdir()
    names = ["=1+1", "@a,b", " -2", 'a "b"\nc', "caf\udce9", "日本"]
    for name in names:
        (disk / name).write_bytes(CUP_JPEG)
    run("scan", "--case", case, "--", *names, cwd=disk)
    out = tmp_path / "out.csv"
    assert run("export", case, "--format", "csv", "--out", out).returncode == 0
    rows = list(csv.DictReader(io.StringIO(out.read_text("utf-8-sig"))))
    shown = ["'=1+1", "'@a,b", "' -2", r'a "b"\nc', r"caf\udce9", "日本"]
    assert sorted(row["path"] for row in rows) == sorted(shown) and rows[0]["flagged"] == "false"
    assert run("export", case, "--out", out).returncode == 2
    assert run("export", case, "--out", out, "--overwrite").returncode == 0
    assert run("export", case, "--out", case, "--overwrite").returncode == 2
    assert sorted(exported(case)) == sorted(names)


def test_a_case_on_a_unc_share_opens(disk, case, monkeypatch):
    """A stand-in for Windows, where the server of //server/share/case.db is the URI's host."""
    as_uri = Path.as_uri
    monkeypatch.setattr(Path, "as_uri", lambda path: as_uri(path).replace("file:///", "file://"))
    results = list(figleaf.triage(disk / "inner/cup.jpg", case=case))
    with figleaf.Case(case) as opened:
        assert list(opened.results()) == results and len(results) == 1


def test_more_workers_are_heard_than_windows_can_wait_for_at_once(monkeypatch):
    def wait_as_on_windows(pipes, seconds):
        assert len(pipes) <= 63
        return wait(pipes, seconds)

    monkeypatch.setattr(process_pool, "wait", wait_as_on_windows)
    ours, theirs = zip(*(Pipe() for _ in range(130)), strict=True)
    assert not process_pool._wait(list(ours), 0.01)
    for number in (0, 64, 129):
        theirs[number].send("done")
    assert process_pool._wait(list(ours), 60) == {ours[0], ours[64], ours[129]}
