import io
import json
import shutil
import signal

import av
import numpy as np
import psutil
import pytest
from container_support import CUP_JPEG, FACE_JPEG
from film_support import is_grey
from PIL import Image
from review_support import reviewing, scan_into
from support import CUP, FACE, FACES, exported, film, run, start, write_photos, write_video


def spans(result):
    return [(round(it["start"], 1), round(it["end"], 1)) for it in result["segments"]]


def picture(server, name, query=""):
    response = server.request(f"/api/{server.file(name)}/picture?{query}")
    assert response.status == 200, response.data
    return response.data


def test_only_the_page_with_the_token_gets_in(server, exhibit_case):
    file, port = server.file("exhibit/face.jpg"), server.host.partition(":")[2]
    requests = [
        ("/", None),
        ("/api/queue", None),
        (f"/api/{file}/picture", None),
        (f"/api/{file}/decision", {"verdict": "rejected"}),
    ]
    for path, body in requests:
        for headers in (
            {"X-Token": None},
            {"X-Token": "é" + server.token[1:]},
            {"Host": f"rebound.example:{port}"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "same-site"},
        ):
            assert server.request(path, body, **headers).status == 403
    assert (
        server.request(f"{requests[-1][0]}?token={server.token}", {}, **{"X-Token": None}).status
        == 403
    )
    assert not exported(exhibit_case, "--decision", "rejected")
    for path, body in [*requests, ("/static/main.js", None), ("/api/absent", None)]:
        response = server.request(path, body)
        assert response.getheader("Cache-Control") == "no-store" and not response.getheader(
            "Set-Cookie"
        )
    listening = psutil.Process(server.process.pid).net_connections()
    assert {it.laddr.ip for it in listening} == {"127.0.0.1"}


def test_only_listed_files_with_the_judged_bytes_are_served(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    for name, data in (
        ("a.jpg", CUP_JPEG),
        ("b.jpg", CUP_JPEG + b"b"),
        ("c.jpg", CUP_JPEG + b"c"),
        ("twin.jpg", CUP_JPEG + b"c"),
    ):
        (disk / name).write_bytes(data)
    (secret := tmp_path / "secret.jpg").write_bytes(FACE_JPEG)
    (disk / "link.jpg").symlink_to(secret)
    with reviewing(scan_into(tmp_path / "case.db", disk)) as server:
        assert picture(server, "/a.jpg")
        (disk / "a.jpg").unlink()
        (disk / "a.jpg").symlink_to(secret)
        (disk / "b.jpg").touch()
        (disk / "c.jpg").unlink()
        assert picture(server, "/b.jpg") and picture(server, "/c.jpg")
        for name, cause in (("/a.jpg", b"has changed"), ("link.jpg", b"never read")):
            response = server.request(f"/api/{server.file(name)}/picture")
            assert response.status == 422 and cause in response.data
        for path in (
            f"/api/files/{'0' * 64}/picture",
            f"/api/files/{secret}/picture",
            "/static/../page.html",
            "/static/%2e%2e/guard.py",
        ):
            assert server.request(path).status in (404, 422)


@pytest.mark.parametrize(
    ("name", "place"),
    [("exhibit/face.jpg", ""), ("deep.jpg", ""), ("two.mkv", "time=8.5"), ("old.avi", "time=1")],
)
def test_a_picture_is_blurred_and_grey_unless_asked_otherwise(server, scan, name, place):
    hidden, sharp, whole = (
        picture(server, name, place + more) for more in ("", "&sharp=1", "&sharp=1&colour=1")
    )
    pixels = [np.asarray(Image.open(io.BytesIO(it))) for it in (hidden, sharp, whole)]
    assert [is_grey(it) for it in pixels] == [True, True, False]
    assert abs(np.diff(pixels[0].astype(int), axis=1)).max() < 16
    assert scan(whole).flagged and not scan(hidden).flagged


@pytest.mark.parametrize("form", ["mp4", "webm"])
@pytest.mark.slow
def test_a_clip_has_the_right_times_and_sound_only_if_asked(server, scan, form):
    address = f"/api/{server.file('two.mkv')}/clip?start=2.5&end=6&form={form}"
    hidden, whole = (
        server.request(address + more).data for more in ("", "&sharp=1&colour=1&sound=1")
    )
    assert scan(hidden).flagged is False and not av.open(io.BytesIO(hidden)).streams.audio
    assert scan(whole).duration == pytest.approx(3.5, abs=0.1)
    assert scan(whole).segments[-1].end == pytest.approx(1.5, abs=0.15)
    sounds = av.open(io.BytesIO(whole)).decode(audio=0)
    assert next(it.time for it in sounds if abs(it.to_ndarray()).max() > 0.2) == pytest.approx(
        0.5, abs=0.06
    )


def test_words_are_sent_only_when_asked_for(server):
    file = server.file("post.txt")
    decided = server.request(f"/api/{file}/decision", {"note": "seen"}).data
    assert (
        b"porn"
        not in decided + server.request("/api/queue").data + server.request(f"/api/{file}").data
    )
    [passage] = server.ask(f"{file}/passages")
    assert "porn" in passage["text"] and passage["terms"] and "train" in passage["before"]


def test_the_queue_is_ranked_stacked_and_filtered(server, exhibit_case):
    def names(query):
        return sorted(entry["path"].rpartition("/")[2] for entry in server.ask(f"queue?{query}"))

    whole = server.ask("queue?place=all")
    ranked = {it["sha256"]: it for it in exported(exhibit_case).values() if not it["members"]}
    assert [it["score"] for it in whole] == [it["score"] for it in ranked.values()]
    assert sorted(it["copies"] for it in whole)[-2:] == [1, 2]
    paged, after = [], ""
    while page := server.ask(f"queue?place=all&limit=3&after={after}"):
        paged, after = paged + page, page[-1]["cursor"]
    assert paged == whole
    assert (names("place=unread"), names("place=skipped")) == (["broken.mp4"], ["data.bin"])
    assert names("kind=video") == ["old.avi", "two.mkv"] and names("label=SEXUAL_TEXT") == [
        "post.txt"
    ]
    assert (
        names("folder=FILMS/") == ["copy.jpg", "old.avi", "two.mkv"] and names("folder=%25") == []
    )
    server.decide("old.avi", severity=4, verdict="confirmed")
    assert names("severity=3") == names("decision=confirmed") == ["old.avi"]
    assert server.ask("queue")[0]["severity"] == 4 and names("place=all&status=error") == [
        "broken.mp4"
    ]
    counts = {"findings": 7, "glimpses": 0, "unread": 1, "skipped": 1, "all": 12, "decided": 1}
    assert server.ask("counts")["places"] == counts


def test_decisions_lie_beside_the_models_answer_and_can_be_undone(server, exhibit, exhibit_case):
    before = exported(exhibit_case)
    server.decide("exhibit/face.jpg", verdict="rejected", note="a statue")
    server.decide("deep.jpg", verdict="rejected")
    server.decide("broken.mp4", verdict="rejected")
    server.decide("plain.mp4", verdict="confirmed", segments=[{"start": 1, "end": 9}], severity=3)
    after = exported(exhibit_case)
    for name in ("face.jpg", "films/copy.jpg"):
        result = after[f"{exhibit}/{name}"]
        assert (result["flagged"], result["objects"], result["review"]["note"]) == (
            False,
            [],
            "a statue",
        )
        assert result["review"]["model"]["objects"] == before[f"{exhibit}/{name}"]["objects"]
    assert [
        after[f"{exhibit}/{name}"]["flagged"] for name in ("a.zip", "a.zip!/in.zip", "broken.mp4")
    ] == [False, False, None]
    first = next(iter(after.values()))
    assert (first["path"], first["severity"], spans(first)) == (
        f"{exhibit}/films/plain.mp4",
        3,
        [(1, 3)],
    )
    assert [bool(server.ask("undo", {})) for _ in range(5)] == [True] * 4 + [False]
    assert list(exported(exhibit_case).items()) == list(before.items())


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        {"severity": 5},
        {"verdict": "maybe"},
        {"seen": []},
        {"segments": [{"start": 2, "end": 1}]},
        {"segments": [{"start": 99, "end": 100}]},
        {"segments": [{"start": float("nan"), "end": 1}]},
        {"note": "x" * 10_001},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_wrong_decision_is_refused(server, change):
    assert server.request(f"/api/{server.file('two.mkv')}/decision", change).status == 422
    assert server.ask("undo", {}) is None


@pytest.mark.slow
def test_decisions_survive_a_rescan_and_a_move_but_not_other_bytes(exhibit, tmp_path):
    disk, case = shutil.copytree(exhibit, tmp_path / "disk"), tmp_path / "case.db"
    with reviewing(scan_into(case, disk)) as server:
        server.decide("two.mkv", segments=[{"start": 2.5, "end": 3.5}], note="only this")
        for name in ("old.avi", "deep.jpg", "disk/face.jpg"):
            server.decide(name, verdict="rejected")
        (disk / "face.jpg").write_bytes(FACE_JPEG + b"new")
        scan_into(case, disk := disk.rename(tmp_path / "moved"), "--effort", "thorough")
    now = exported(case)
    assert spans(now[f"{disk}/films/two.mkv"]) == [(2.5, 3.5)]
    assert now[f"{disk}/films/two.mkv"]["provenance"]["effort"] == "thorough"
    flags = [
        now[f"{disk}/{name}"]["flagged"]
        for name in ("films/old.avi", "a.zip", "films/copy.jpg", "face.jpg")
    ]
    assert flags == [False, False, False, True]


@pytest.mark.slow
def test_a_rejection_does_not_hide_a_scene_that_a_closer_scan_finds(tmp_path):
    frames = film((FACE, 2), (CUP, 5), (FACE, 1), (CUP, 6))
    video, case = (
        write_video(tmp_path / "a.mp4", frames, options={"g": "96", "sc_threshold": "0"}),
        tmp_path / "case.db",
    )
    with reviewing(scan_into(case, video, "--effort", "quick")) as server:
        assert len(server.decide("a.mp4", verdict="rejected")["review"]["model"]["segments"]) == 1
        scan_into(case, video)
        [result] = exported(case).values()
        assert result["flagged"] and result["review"]["is_outdated"] and spans(result) == [(7, 8)]
        assert server.decide("a.mp4", verdict="rejected")["flagged"] is False


@pytest.mark.slow
def test_decisions_can_be_made_while_the_scan_runs(tmp_path):
    disk, case = write_photos(tmp_path / "disk", 1500), tmp_path / "case.db"
    process = start(disk, "--case", case, "--policy", FACES)
    process.stdout.readline()
    with reviewing(case) as server:  # the scan waits for its output to be read
        assert not server.ask("state")["is_finished"]
        rejected = set()
        for line in process.stdout:
            if (result := json.loads(line))["flagged"] and len(rejected) < 100:
                server.ask(f"files/{result['sha256']}/decision", {"verdict": "rejected"})
                rejected.add(result["path"])
        assert process.wait() == 0 and server.ask("state")["is_finished"]
    assert (
        exported(case, "--decision", "rejected").keys() == rejected and len(exported(case)) == 1500
    )


def test_a_decoder_that_crashes_does_not_end_the_review(server):
    assert picture(server, "exhibit/face.jpg")
    for child in psutil.Process(server.process.pid).children():
        if "spawn_main" in " ".join(child.cmdline()):
            child.send_signal(signal.SIGSEGV)
    statuses = [
        server.request(f"/api/{server.file('exhibit/face.jpg')}/picture").status for _ in range(4)
    ]
    assert set(statuses) <= {200, 422} and statuses[-1] == 200


def test_a_wrong_call_names_its_cause(server, exhibit_case, tmp_path):
    assert "No such file" in run("review", tmp_path / "absent.db").stderr
    taken = run("review", exhibit_case, "--port", server.host.partition(":")[2])
    assert taken.returncode == 2 and "cannot listen" in taken.stderr
