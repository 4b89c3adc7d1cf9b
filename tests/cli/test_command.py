import json
import os
import pty
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import onnxruntime
import psutil
import pytest
from support import COMMAND, EXAMPLES, FACES, by_name, face_between, run, start, write_video

import figleaf

PORTRAIT, COFFEE, TOUR = (EXAMPLES / name for name in ("portrait.jpg", "coffee.jpg", "tour.mp4"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "inner").mkdir()
    for example in (PORTRAIT, COFFEE, TOUR):
        shutil.copy(example, tmp_path / "inner")
    (tmp_path / "broken.mp4").write_bytes(b"not a video")
    (tmp_path / "data.bin").write_bytes(bytes(range(32)) * 9)
    return tmp_path


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    """Half an hour, as one recording joined to itself."""
    path = write_video(tmp_path_factory.mktemp("long") / "long.ts", face_between(1, 2, 10))
    path.write_bytes(path.read_bytes() * 180)
    return path


def test_the_table_is_ranked_and_the_summary_counts_everything(folder):
    done = run("scan", folder, "--policy", FACES)
    order = ["portrait.jpg", "broken.mp4", "coffee.jpg", "data.bin"]
    assert sorted(order, key=done.stdout.index) == order
    assert "······████████······ 0:09" in done.stdout and "FACE_FEMALE" in done.stdout
    assert "2 flagged, 1 clean, 1 unreadable, 1 skipped" in done.stderr
    assert "longest gap" in done.stderr and "Not assessed: sexual activity" in done.stderr
    assert done.returncode == 1


@pytest.mark.slow
def test_json_equals_pythons_results_at_any_number_of_workers(folder, scan):
    one, three = (
        by_name(run("scan", folder, "--json", "--policy", FACES, "--workers", n).stdout)
        for n in (1, 3)
    )
    assert one == three and len(one) == 5
    for result in one.values():
        assert figleaf.Result.model_validate(result) == scan(result["path"])


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ([PORTRAIT, FACES], 0),
        ([PORTRAIT, "absent.mp4"], 1),
        ([COFFEE, "--fail-if-flagged"], 0),
        ([COFFEE, PORTRAIT, "--fail-if-flagged"], 3),
        ([COFFEE, os.devnull, "--fail-if-flagged"], 3),
        ([COFFEE, "absent.mp4", "--fail-if-flagged"], 3),
    ],
)
def test_exit_status(arguments, status):
    assert run("scan", *arguments, "--policy", FACES).returncode == status


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--effort", "lazy"], "lazy"),
        (["--fps", "often"], "often"),
        (["--fps", "5", "--effort", "quick"], "thorough"),
        (["--device", "abacus"], "abacus"),
        (
            [
                "--device",
                "cuda:99"
                if "CUDAExecutionProvider" in onnxruntime.get_available_providers()
                else "cuda",
            ],
            "cuda",
        ),
        (["--policy", "absent.toml"], "absent.toml"),
        (["--policy", PORTRAIT], "portrait.jpg"),
    ],
)
def test_a_wrong_call_names_its_cause_and_judges_nothing(arguments, cause):
    done = run("scan", COFFEE, "--json", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr and "Traceback" not in done.stderr


@pytest.mark.slow
def test_both_runtimes_agree():
    first, second = (
        json.loads(
            run(
                "scan",
                TOUR,
                "--json",
                "--policy",
                FACES,
                "--runtime",
                runtime,
                "--precision",
                "f32",
            ).stdout
        )
        for runtime in ("openvino", "onnxruntime")
    )
    assert [r["provenance"]["runtime"] for r in (first, second)] == ["openvino", "onnxruntime"]
    assert first["score"] == pytest.approx(second["score"], abs=1e-3)
    assert first["segments"][0]["start"] == second["segments"][0]["start"] == 3


@pytest.mark.slow
def test_odd_names_stay_text(tmp_path):
    names = [
        "[red]x[blink].jpg",
        "clear\x1b[2J\nline.jpg",
        os.fsdecode(b"caf\xe9.jpg"),
        "http:a%d.jpg",
    ]
    for name in names:
        shutil.copy(COFFEE, tmp_path / name)
    results = by_name(run("scan", tmp_path, "--json").stdout)
    assert {name: result["status"] for name, result in results.items()} == dict.fromkeys(
        names, "ok"
    )
    table = run("scan", tmp_path, TOUR, env={**os.environ, "PYTHONIOENCODING": "ascii"}).stdout
    assert (
        "[red]x[blink].jpg" in table and r"clear\x1b[2J\nline.jpg" in table and "\x1b" not in table
    )


def test_each_file_is_scanned_once_and_links_inside_folders_are_not_followed(folder):
    (folder / "loop").symlink_to(folder)
    results = by_name(
        run("scan", folder, folder / "inner", folder / "loop/inner/tour.mp4", "--json").stdout
    )
    assert len(results) == 6 and results["loop"]["status"] == "skipped"


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        [*COMMAND, "scan", TOUR], stdout=subprocess.DEVNULL, stderr=theirs, env=environment
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert b"1/1 files" in shown and b"left" in shown


def worker_reading(process, path):
    for _ in range(3000):
        for child in process.children():
            if any(file.path == str(path) for file in child.open_files()):
                return child
        time.sleep(0.01)
    raise TimeoutError


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("harm", "reason"), [(signal.SIGSEGV, "crashed"), (signal.SIGSTOP, "no progress")]
)
def test_a_crash_or_hang_costs_one_file(long_video, harm, reason):
    process = start(long_video, PORTRAIT, COFFEE, "--workers", 1, "--stall-timeout", 3)
    worker_reading(process, long_video).send_signal(harm)
    results = by_name(process.communicate(timeout=60)[0])
    assert [result["status"] for result in results.values()] == ["error", "ok", "ok"]
    assert reason in results["long.ts"]["reason"] and process.returncode == 1


@pytest.mark.realtime
def test_a_slow_file_that_makes_progress_is_not_a_hang(long_video):
    done = run("scan", long_video, "--json", "--effort", "quick", "--stall-timeout", 1)
    assert json.loads(done.stdout)["duration"] == pytest.approx(1800, abs=1)


@pytest.mark.realtime
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_keeps_what_was_printed_and_leaves_no_worker(long_video, stop):
    process = start(PORTRAIT, long_video, "--workers", 1, "--effort", "thorough")
    first = process.stdout.readline()
    worker = worker_reading(process, long_video)
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
    rest, messages = process.communicate(timeout=5)  # the worker holds these pipes too
    assert (json.loads(first)["status"], rest) == ("ok", "")
    with suppress(psutil.NoSuchProcess):
        assert not worker.open_files()
    assert "Traceback" not in messages
    if stop == signal.SIGINT:
        assert process.returncode == 130 and "Interrupted" in messages


def test_an_option_that_says_what_counts_is_not_overridden_in_silence():
    done = run("scan", EXAMPLES / "portrait.jpg", "--policy", FACES, "--policy", FACES)
    assert done.returncode == 2 and "--policy can be given only once" in done.stderr


def test_help_imports_no_slow_library():
    done = run("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in imported
    assert not imported & {"pydantic", "numpy"}


@pytest.mark.parametrize(
    "call",
    [
        "export a.db --out a.csv --pictures",
        "export a.db --unreviewed",
        "export a.db --format html --passwords a.txt",
        "export a.db --format html --pad 1",
        "export a.db --join 1",
        "export a.db --no-glimpses",
        "audit logos labels.csv --pictures",
        "audit shots cuts.csv --device cuda",
        "scan . --known-categories 5",
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(call, tmp_path):
    done = run(*call.split(), cwd=tmp_path)
    assert done.returncode == 2 and "no effect" in done.stderr
    assert not list(tmp_path.iterdir())
