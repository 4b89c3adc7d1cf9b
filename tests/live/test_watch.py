import functools
import http.server
import json
import signal
import socket
import subprocess
import threading
import time
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from live_support import PASSWORD, MediaServer, Watch, scenes, watched
from support import CUP, EXAMPLES, FACE, FACES, face_between, film, near, run, spans, write_video

import figleaf
from figleaf.live.scene_tracker import SceneTracker
from figleaf.media.stream.addresses import StreamAddress
from figleaf.scanning.visual.sampler import FixedRateStreamSampler
from figleaf.timeline.scenes import Timeline

LABEL = "FACE_FEMALE"
LIVE = {"options": {"tune": "zerolatency", "g": "12"}}


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    """A face from 2 s to 4 s of every 6."""
    return write_video(tmp_path_factory.mktemp("live") / "loop.mp4", face_between(2, 4, 6), **LIVE)


@pytest.fixture
def media_server(tmp_path):
    yield (server := MediaServer(tmp_path))
    server.kill()


@pytest.fixture
def web(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.slow
def test_a_replayed_file_gives_the_segments_of_a_scan_by_every_route(tmp_path, scan, web):
    shots = [(FACE, 1.5), (CUP, 3), (FACE, 2), (CUP, 0.6), (FACE, 2), (CUP, 14), (FACE, 1)]
    video = write_video(tmp_path / "a.ts", film(*shots))
    expected = near(*spans(scan(video).segments), within=0.2)
    (tmp_path / "a.m3u8").write_text(
        "#EXTM3U\n#EXT-X-TARGETDURATION:25\n#EXTINF:24.1,\na.ts\n#EXT-X-ENDLIST\n"
    )
    assert len(expected) == 3
    for source in (video, f"{web}/a.ts", f"{web}/a.m3u8"):
        events = watched(source, FACES)
        assert scenes(events) == expected and [events[0]["event"], events[-1]["event"]] == [
            "connected",
            "ended",
        ]
    with video.open("rb") as stdin:
        done = run("watch", "-", "--policy", FACES, stdin=stdin)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert scenes(events) == expected and done.returncode == 0
    start = next(event for event in events if event["event"] == "start")
    assert (
        start["severity"] == 1
        and start["score"] > 0.5
        and start["objects"][0]["label"] == "FACE_FEMALE"
    )


@pytest.mark.realtime
@pytest.mark.needs("mediamtx")
@pytest.mark.parametrize("protocol", ["rtsp", "rtmp", "hls"])
def test_scenes_are_told_as_they_happen(media_server, loop, protocol):
    with (
        media_server.publishing(loop) as began,
        Watch(media_server.address(protocol), "--policy", FACES) as watch,
    ):
        assert watch.next("connected")["delay"] == 0
        watch.next("end")
        start, end = watch.next("start"), watch.next("end")
        assert end["time"] - start["time"] == pytest.approx(2, abs=0.2)
        if protocol != "hls":  # which the server itself holds back
            assert (start["received"] - began - 2) % 6 < 0.75
        assert watch.next("heartbeat")["is_watching"]
    assert not [event for event in watch.events if event["event"] in ("gap", "stalled")]


@pytest.mark.realtime
@pytest.mark.needs("mediamtx")
def test_a_server_that_dies_and_returns_leaves_a_gap_that_is_told(media_server, loop):
    with Watch(media_server.address("rtsp"), "--policy", FACES) as watch:
        with media_server.publishing(loop):
            watch.next("start")
            media_server.kill()
        assert watch.next("end")["reason"] and watch.next("reconnecting")
        assert not watch.next("heartbeat")["is_watching"]
        media_server.start()
        with media_server.publishing(loop):
            gap = watch.next("gap")
            assert gap["time"] - gap["start"] > 0.5 and watch.next("start")["time"] >= gap["time"]
            watch.process.send_signal(signal.SIGINT)
            assert watch.process.wait(3) == 130 and "stopped" in watch.next("end")["reason"]


@pytest.mark.realtime
@pytest.mark.needs("mediamtx")
def test_a_watch_that_was_held_up_catches_up_and_says_what_it_missed(media_server, loop):
    with (
        media_server.publishing(loop),
        Watch(media_server.address("rtsp"), "--policy", FACES) as watch,
    ):
        watch.next("connected")
        until = time.time() + 8
        while time.time() < until:  # it gets hardly any of the processor's time
            watch.process.send_signal(signal.SIGSTOP)
            time.sleep(0.5)
            watch.process.send_signal(signal.SIGCONT)
            time.sleep(0.003)
        assert watch.next("overloaded")["lag"] > 0 and watch.next("recovered")
        assert watch.next("heartbeat")["lag"] < 0.3


@pytest.mark.realtime
@pytest.mark.needs("mediamtx")
def test_several_sources_go_on_when_one_fails(media_server, loop):
    wrong = media_server.address("rtsp").replace("viewer", "nobody")
    with media_server.publishing(loop):
        sources = [media_server.address("rtsp"), wrong, "absent.ts", "camera:97"]
        failed = {}
        with closing(figleaf.watch(sources, FACES, retries=0)) as events:
            for event in events:
                assert PASSWORD not in repr(event)
                failed |= {event.input: event.reason} if event.event == "error" else {}
                if event.event == "end" and len(failed) == 3:
                    break
    assert "401" in failed[1] and "no such file" in failed[2] and "no such camera" in failed[3]


@pytest.mark.realtime
@pytest.mark.parametrize("scheme", ["rtsp", "http", "-"])
def test_a_silent_source_is_told_and_ctrl_c_ends_the_watch(scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = (
            f"{scheme}://a:{PASSWORD}@127.0.0.1:{silent.getsockname()[1]}/a"
            if scheme != "-"
            else "-"
        )
        with Watch(address, stdin=subprocess.PIPE) as watch:
            assert "no frame" in watch.next("stalled", 15)["reason"]
            watch.process.send_signal(signal.SIGINT)
            assert watch.process.wait(3) == 130


@pytest.mark.slow
def test_a_playlist_cannot_make_it_read_a_local_file(tmp_path, web):
    secret = write_video(tmp_path / "secret.ts", film((FACE, 2)))
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"
    texts = [
        playlist.format(f"{prefix}{secret}")
        for prefix in ("file://", "file:", "crypto+file://", "concat:")
    ]
    for text in (*texts, "ffconcat version 1.0\nfile secret.ts\n"):
        (tmp_path / "a.m3u8").write_text(text)
        for source in (f"{web}/a.m3u8", tmp_path / "a.m3u8"):
            assert [event["event"] for event in watched(source, FACES, retries=0)] == ["error"]
        assert '"connected"' not in run("watch", "-", input=text, cwd=tmp_path).stdout
    assert run("watch", f"concat://{secret}").returncode == 2


def test_missing_frames_are_a_gap(tmp_path):
    times = [number / 24 + 4 * (number >= 48) for number in range(96)]
    done = run(
        "watch", write_video(tmp_path / "a.mkv", film((CUP, 4)), times=times), "--fail-if-flagged"
    )
    [gap] = [
        event for event in map(json.loads, done.stdout.splitlines()) if event["event"] == "gap"
    ]
    assert (gap["start"], gap["time"], done.returncode) == (pytest.approx(2, abs=0.05), 6, 3)


@given(
    st.text(st.sampled_from("@:/?#&=%ab ")),
    st.sampled_from(["u:{}@host/a", "host/a?pass={}", "host/user=u&password={}"]),
)
def test_no_password_is_shown_however_it_is_written(middle, place):
    assert "X" not in StreamAddress.of("rtsp://" + place.format(f"X{middle}X")).shown


class Scripted(FixedRateStreamSampler):
    """Takes a time and its score in place of a frame."""

    def add(self, start, score):
        self._size = (1, 1)
        self._add_score(start, start + 1 / 12, score)

    def interrupt(self):
        pass


@pytest.fixture(scope="module")
def scripted_scorer():
    policy = figleaf.Policy(severity={LABEL: 1}, thresholds={LABEL: 0.4})
    [scorer] = figleaf.Scanner(policy)._pipeline.ensemble.scorers
    scorer.label, scorer.for_stream = scorer.model.labels.index(LABEL), lambda: Scripted(scorer)
    return scorer


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from([0.0, 0.45, 0.9]), st.sampled_from([1, 3, 6, 11, 20, 140])),
        max_size=12,
    )
)
def test_live_grouping_equals_a_scans(scripted_scorer, runs):
    tracker, whole, events = SceneTracker(scripted_scorer), Timeline(), []
    for tick, score in enumerate(score for score, ticks in runs for _ in range(ticks)):
        tracker.sampler.add(tick / 12, score)
        whole.add(tick / 12, tick / 12 + 1 / 12, score, score, 0.4)
        events += tracker.events([])
    events += tracker.events([], is_over=True)
    assert [it.is_start for it in events] == [True, False] * (len(events) // 2)
    ended = [it.segment for it in events if not (it.is_start or it.is_glimpse)]
    assert spans(ended) == near(*whole.segments(float("inf")), within=0.01)


@pytest.mark.extras
def test_another_model_is_watched_beside_the_default(tmp_path):
    policy = figleaf.Policy(severity={"espresso": 2, "FACE_FEMALE": 1})
    events = watched(EXAMPLES / "tour.mp4", policy, model="timm/resnet18.a1_in1k")
    ends = sorted(
        (it["start"], it["time"], it["severity"]) for it in events if it["event"] == "end"
    )
    assert ends == near((0, 3, 2), (3, 6, 1), within=0.2)
