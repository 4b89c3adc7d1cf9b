"""What figleaf writes never lands on its inputs, steers a terminal or ends in a traceback."""

import hashlib
import os
import pty
import shutil
import subprocess
from contextlib import suppress

import pytest
from container_support import CUP_JPEG, FACE_JPEG, zipped
from support import COMMAND, EXAMPLES, FACES, run
from text_support import SPAM

ESCAPES = "\x1b]0;owned\x07\x9b2J"


def files_in(folder):
    return {it: it.read_bytes() for it in folder.rglob("*") if it.is_file()}


@pytest.mark.slow
def test_an_export_never_replaces_what_the_case_was_made_from(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    for name, data in {
        "a.jpg": CUP_JPEG,
        "a.zip": zipped({"b.jpg": FACE_JPEG}),
        "empty": b"",
        "gone.jpg": CUP_JPEG + b"1",
        "grown.jpg": CUP_JPEG + b"2",
    }.items():
        (disk / name).write_bytes(data)
    (tmp_path / "set.txt").write_text(hashlib.md5(CUP_JPEG).hexdigest())
    shutil.copy(FACES, tmp_path / "policy.toml")
    options = ["--case", "case.db", "--alert-hashes", "set.txt", "--policy", "policy.toml"]
    assert run("scan", "disk", *options, cwd=tmp_path).returncode == 0
    (disk / "gone.jpg").rename(tmp_path / "moved.jpg")
    (disk / "grown.jpg").write_bytes(CUP_JPEG + b"22")
    (tmp_path / "hard").hardlink_to(disk / "grown.jpg")
    (tmp_path / "soft").symlink_to(disk)
    (tmp_path / "hard.db").hardlink_to(tmp_path / "case.db")
    before = files_in(tmp_path)
    for name in (
        *("disk/a.zip", "disk/empty", "disk/gone.jpg", "moved.jpg", "hard", "soft/a.jpg"),
        *("set.txt", "policy.toml", "hard.db", "CASE.db-journal"),
    ):
        done = run("export", tmp_path / "case.db", "--out", tmp_path / name, "--overwrite")
        assert done.returncode == 2 and "is never replaced" in done.stderr, name
    assert files_in(tmp_path) == before
    for _ in range(2):
        done = run("export", tmp_path / "case.db", "--out", disk / "all.csv", "--overwrite")
        assert done.returncode == 0


def test_a_scan_leaves_a_file_that_has_the_name_of_its_lock(tmp_path):
    (theirs := tmp_path / "case-lock").write_text("not a lock")
    done = run("scan", FACES, "--case", tmp_path / "case")
    assert done.returncode == 2 and "in the way" in done.stderr and theirs.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "out"),
    [
        ("evaluate labels.csv", "labels.csv"),
        ("evaluate labels.csv", "policy.toml"),
        ("evaluate labels.csv", "link.html"),
        ("audit keyframes tour.mp4", "tour.mp4"),
    ],
)
def test_a_report_never_replaces_one_of_its_inputs(tmp_path, command, out):
    for name in ("portrait.jpg", "coffee.jpg", "tour.mp4"):
        shutil.copy(EXAMPLES / name, tmp_path)
    shutil.copy(FACES, tmp_path / "policy.toml")
    (tmp_path / "labels.csv").write_text("path,label\nportrait.jpg,1\ncoffee.jpg,0\n")
    (tmp_path / "link.html").symlink_to("coffee.jpg")
    before, options = files_in(tmp_path), ["--policy", "policy.toml", "--html", out, "--overwrite"]
    done = run(*command.split(), *options, cwd=tmp_path)
    assert done.returncode == 2 and "one of the inputs" in done.stderr
    assert files_in(tmp_path) == before


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    command, shown = [*COMMAND, *map(str, arguments)], b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):  # which is how Linux ends it
            while block := os.read(ours, 1 << 16):
                shown += block
    os.close(ours)
    return shown.decode(errors="replace")


@pytest.mark.slow
def test_no_name_or_text_steers_a_terminal(tmp_path):
    (disk := tmp_path / f"disk{ESCAPES}").mkdir()
    (photo := disk / f"{ESCAPES}.jpg").write_bytes(FACE_JPEG)
    (disk / "post.txt").write_text(f"{SPAM} \x1b]0;owned {SPAM}")
    (listed := disk / f"set{ESCAPES}").write_text(hashlib.md5(FACE_JPEG).hexdigest())
    case, labels = tmp_path / "case.db", ["--format", "labels", "--unreviewed"]
    for arguments in (
        ["scan", disk, "--case", case, "--alert-hashes", listed],
        ["status", case],
        *(["export", case, "--format", form] for form in ("jsonl", "csv", "html")),
        ["export", case, *labels],
        ["export", case, *labels, "--kind", "text"],
        ["status", case, photo],
        ["scan", f"--{ESCAPES}"],
        [ESCAPES],
    ):
        shown = on_a_terminal(*arguments)
        assert "owned" in shown and not any(it in shown for it in ("\x1b]", "\x07", "\x9b")), shown
    assert str(photo) in run("export", case, *labels).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        ["scan", EXAMPLES / "coffee.jpg"],
        ["scan", EXAMPLES / "coffee.jpg", "--json"],
        ["text", "posts.csv"],
        ["status", "case.db"],
        ["export", "case.db"],
        ["--version"],
        ["--help"],
    ],
    ids=lambda arguments: " ".join(it for it in arguments if isinstance(it, str)),
)
def test_output_that_cannot_be_written_ends_without_a_traceback(tmp_path, arguments):
    (tmp_path / "posts.csv").write_text(f"text\n{SPAM}\n")
    if "case.db" in arguments:
        run("scan", "posts.csv", "--case", "case.db", cwd=tmp_path)
    unread, pipe = os.pipe()
    os.close(unread)
    for out in (os.open("/dev/full", os.O_WRONLY), pipe):
        done = subprocess.run(
            [*COMMAND, *arguments], stdout=out, stderr=subprocess.PIPE, text=True, cwd=tmp_path
        )
        os.close(out)
        assert done.returncode == 1 and "Error" not in done.stderr, done.stderr
        assert done.stderr.count("cannot write: No space left") == (out != pipe)
