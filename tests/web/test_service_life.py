"""The service's jobs, crashes, overload, exposure and ending."""

import json
import shutil
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import httpx
import openai
import pytest
from service_support import COFFEE_JPEG, PORTRAIT_JPEG, eventually, image_part, serving
from support import (
    CUP,
    EXAMPLES,
    FACE,
    FACES,
    FORMATS,
    SUPPORT,
    film,
    in_namespace,
    run,
    write_video,
)
from text_support import SPAM, WALK

import figleaf

TOUR = EXAMPLES / "tour.mp4"
SMALL = ("--policy", FACES, "--workers", 1)


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    """Padded, so that it is kept in a file."""
    frames = film((CUP, 100), (FACE, 5), (CUP, 15), rate=12)
    path = write_video(tmp_path_factory.mktemp("long") / "long.mp4", frames, rate=12)
    with path.open("ab") as file:
        file.write((2_000_008).to_bytes(4) + b"free" + bytes(2_000_000))
    return path


def is_under_way(job):
    return job["status"] == "running" and 0 < job["progress"] < 1


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_accepted_jobs_survive_a_restart(long_video, tmp_path, ending):
    with serving(tmp_path, *SMALL) as service:
        done = service.wait(service.submit(TOUR))
        running, queued = service.submit(long_video, effort="thorough"), service.submit(TOUR)
        service.wait(running, is_under_way)
        service.process.send_signal(ending)
    (tmp_path / "figleaf-upload-left").touch()
    (tmp_path / "mine.txt").touch()
    with serving(tmp_path, *SMALL) as service:
        assert service.get(f"/v1/jobs/{done['id']}").json() == done
        assert service.wait(queued)["result"] == done["result"]
        job = service.wait(running)
        own = figleaf.scan(long_video, FACES, "thorough").model_dump(mode="json")
        assert (job["status"], job["progress"]) == ("done", 1)
        assert job["result"] == own | {"path": "long.mp4"} and own["flagged"]
        eventually(lambda: not service.uploads())
        second = run("serve", "--port", 0, "--state", tmp_path)
        assert second.returncode == 2 and "another service" in second.stderr
    assert (tmp_path / "mine.txt").exists()


def test_jobs_of_format_1_open_whole_and_carry_on(tmp_path):
    kept = FORMATS / "jobs_format_1"
    state = shutil.copytree(kept, tmp_path / "state")
    today = datetime.now(UTC).isoformat(timespec="seconds")
    with closing(sqlite3.connect(state / "figleaf-jobs.db")) as database, database:
        database.executescript((kept / "jobs.sql").read_text("utf-8"))
        # Or they would be forgotten for their age.
        database.execute("UPDATE jobs SET finished = ? WHERE finished IS NOT NULL", [today])
    answers = list(map(json.loads, (kept / "answers.jsonl").read_text().splitlines()))
    assert {it["status"] for it in answers} == {"queued", "running", "done", "failed", "cancelled"}
    waiting = {"running": (FACES, SPAM, True), "queued": (None, WALK, False)}
    (tmp_path / "usual.toml").write_text("")
    with serving(state, *SMALL, "--policy", f"usual={tmp_path / 'usual.toml'}") as service:
        for before in answers:
            job = service.wait(before["id"])
            if before["finished"]:
                assert job == before | {"finished": today}
                continue
            policy, text, flagged = waiting[before["status"]]
            own = figleaf.Scanner(policy, before["effort"]).scan(text.encode())
            result = own.model_dump(mode="json") | {"path": before["name"] or "upload"}
            ended = {"status": "done", "progress": 1, "finished": job["finished"], "result": result}
            assert job == before | ended and own.flagged is flagged
        eventually(lambda: not service.uploads())
        assert service.wait(service.scan("a.txt", SPAM, "/v1/jobs")["id"])["result"]["flagged"]


@pytest.mark.slow
def test_jobs_are_limited_cancelled_and_forgotten(long_video, tmp_path):
    with serving(tmp_path / "state", *SMALL, "--queue", 2, "--job-megabytes", 5) as service:
        assert service.post("/v1/jobs", content=bytes(5_000_001)).status_code == 413
        jobs = [service.submit(long_video, effort="thorough") for _ in range(2)]
        (worker := service.reader()).suspend()
        full = service.post("/v1/jobs", content=PORTRAIT_JPEG)
        assert full.status_code == 429 and int(full.headers["Retry-After"]) > 0
        assert service.scan("a.jpg", PORTRAIT_JPEG)["flagged"]
        for job in reversed(jobs):
            assert service.delete(f"/v1/jobs/{job}").json()["status"] == "cancelled"
        eventually(lambda: not worker.is_running())
        assert service.uploads() == []
        jobs.append(service.scan("a.mp4", b"no video", "/v1/jobs")["id"])
        assert service.wait(jobs[-1])["status"] == "failed"
        assert service.wait(jobs[0])["result"] is None
        for job in jobs:
            assert service.delete(f"/v1/jobs/{job}").is_success
            assert service.get(f"/v1/jobs/{job}").status_code == 404
    assert list(tmp_path.iterdir()) == []


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("harm", "reason"), [(signal.SIGSEGV, "crashed"), (signal.SIGSTOP, "no progress")]
)
def test_a_crash_or_a_hang_fails_that_input_only(long_video, tmp_path, harm, reason):
    with serving(tmp_path, *SMALL, "--stall-timeout", 4) as service, ThreadPoolExecutor() as pool:
        asked = pool.submit(service.scan, "a.mp4", long_video.read_bytes(), effort="thorough")
        service.reader().send_signal(harm)
        assert service.scan("a.jpg", PORTRAIT_JPEG)["flagged"]
        failed = [asked.result()]
        doomed, following = service.submit(long_video, effort="thorough"), service.submit(TOUR)
        service.wait(doomed, is_under_way)
        service.reader().send_signal(harm)
        failed.append(service.wait(doomed)["result"])
        for result in failed:
            assert (result["status"], result["flagged"]) == ("error", None)
            assert reason in result["reason"]
        assert service.wait(following)["result"]["flagged"]
        assert service.scan("a.mp4", TOUR.read_bytes())["flagged"]
        assert "figleaf_lost_workers_total 2" in service.get("/metrics").text
        assert service.uploads() == []


@pytest.mark.slow
def test_a_full_queue_answers_429_and_loses_nobody_who_got_in(tmp_path):
    with serving(tmp_path, *SMALL, "--queue", 2) as service, ThreadPoolExecutor(8) as pool:
        for worker in service.workers():
            worker.suspend()
        sent = {"input": [image_part(PORTRAIT_JPEG)]}
        asked = [pool.submit(service.post, "/v1/moderations", json=sent) for _ in range(8)]
        eventually(lambda: sum(it.done() for it in asked) >= 5)
        for worker in service.workers():
            worker.resume()
        answers = [it.result() for it in asked]
    refused = [it for it in answers if it.status_code == 429]
    assert len(refused) in (5, 6) and all(it.headers["Retry-After"] for it in refused)
    assert all(it.json()["results"][0]["flagged"] for it in answers if it not in refused)


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/scan", {"content": COFFEE_JPEG}),
        ("/v1/moderations", {"json": {"input": [image_part(COFFEE_JPEG)] * 2}}),
    ],
)
def test_callers_that_give_up_leave_the_queue(tmp_path, path, body):
    with serving(tmp_path, *SMALL, "--queue", 3) as service:
        for worker in service.workers():
            worker.suspend()
        for _ in range(6):
            with pytest.raises(httpx.ReadTimeout):
                service.post(path, **body, timeout=httpx.Timeout(60, read=0.3))
            eventually(lambda: 'waiting{queue="images"} 0' in service.get("/metrics").text, 20)
        for worker in service.workers():
            worker.resume()
        assert service.scan("a.jpg", PORTRAIT_JPEG)["flagged"]


@pytest.mark.slow
def test_sigterm_to_every_process_lets_running_requests_finish(long_video, tmp_path):
    with serving(tmp_path, *SMALL) as service, ThreadPoolExecutor() as pool:
        asked = pool.submit(service.scan, "a.mp4", long_video.read_bytes(), effort="thorough")
        service.reader()
        for process in (everyone := [service.process, *service.workers()]):
            process.terminate()
        assert asked.result()["flagged"]
        assert service.process.wait(60) == 0
    assert not any(it.is_running() for it in everyone) and list(tmp_path.iterdir()) == []


def test_a_token_is_openais_api_key(tmp_path):
    options = ("--allow-host", "Judge.example")
    with serving(tmp_path, *SMALL, *options, FIGLEAF_TOKEN="s3cret") as service:
        client = openai.OpenAI(base_url=f"{service.address}/v1", api_key="wrong")
        with pytest.raises(openai.AuthenticationError):
            client.moderations.create(input=WALK)
        right = client.with_options(api_key="s3cret", default_headers={"Host": "judge.example"})
        assert right.moderations.create(input=WALK).results[0].flagged is False
        for path in ("/metrics", "/v1/jobs/a"):
            assert service.get(path).status_code == 401
        assert service.post("/v1/scan", content=COFFEE_JPEG).status_code == 401
        assert service.get("/healthz").is_success


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "0.0.0.0"], "FIGLEAF_TOKEN"),
        (["--host", ""], "FIGLEAF_TOKEN"),
        (["--host", "::", "--token", ""], "not empty"),
        (["--policy", "a=missing.toml"], "missing.toml"),
        (["--policy", FACES, "--policy", FACES], "two policies"),
        (["--device", "cuda:99"], "cuda"),
    ],
)
def test_a_wrong_call_starts_nothing(tmp_path, options, cause):
    done = run("serve", "--port", 0, "--state", tmp_path / "state", *options)
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr
    assert "Traceback" not in done.stderr and list(tmp_path.iterdir()) == []


@pytest.mark.needs("unshare")
def test_a_full_disk_refuses_that_upload_only(tmp_path):
    script = """
import sys, pathlib
from service_support import *
with serving(pathlib.Path(sys.argv[1]), "--workers", 1) as service:
    for path in ("/v1/scan", "/v1/jobs"):
        assert service.post(path, content=bytes(9_000_000)).status_code == 507
    assert service.uploads() == []
    job = service.scan("a.jpg", COFFEE_JPEG, "/v1/jobs")["id"]
    assert service.wait(job)["status"] == "done"
"""
    shell = 'mount -t tmpfs -o size=4m none "$1" && exec "$2" -c "$3" "$1"'
    done = in_namespace("-rm", shell, tmp_path, sys.executable, script, cwd=SUPPORT)
    assert done.returncode == 0, done.stderr
