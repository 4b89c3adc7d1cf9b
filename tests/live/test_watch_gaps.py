"""Whatever `watch` did not see is a gap, by every route."""

import json
import os
import subprocess
import threading
import time
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from live_support import COMMAND, WebServer, kinds, playlist, scenes, watched
from support import CUP, FACE, FACES, add_video, film, mux_frames, near, run, write_video

import figleaf
from figleaf.media.stream.demux import Recording
from figleaf.scanning.scorers.detector import DetectorScorer

FORMATS = {
    "a.mp4": {"muxing": {"movflags": "faststart"}},
    "a.ts": {},
    "a.flv": {},
    "a.mkv": {},
    "a.webm": {"codec": "libvpx-vp9"},
    "streamed.mkv": {"muxing": {"live": "1"}},
}


@pytest.fixture
def web(tmp_path):
    with WebServer(tmp_path) as server:
        yield server


def gaps(events):
    return [(it["start"], it["time"]) for it in events if it["event"] == "gap"]


def piped(data, *arguments):
    command = [*COMMAND, "-", "--policy", FACES, "--fail-if-flagged", *arguments]
    done = subprocess.run(command, input=data, capture_output=True, timeout=300)
    return [json.loads(line) for line in done.stdout.splitlines()], done.returncode


def write_tracks(path, *tracks):
    with av.open(str(path), "w", container_options={"max_interleave_delta": "0"}) as container:
        streams = [add_video(container, frames) for frames in tracks]
        for stream, frames in zip(streams, tracks, strict=True):
            mux_frames(container, stream, frames)
    return path


def write_segments(folder, frames, name="a", **options):
    settings = {"hls_time": "1", "hls_playlist_type": "vod", **options}
    return write_video(folder / f"{name}.m3u8", frames, muxing=settings)


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4"])
def test_every_video_track_is_watched(tmp_path, name):
    video = write_tracks(tmp_path / name, film((CUP, 3)), film((CUP, 1), (FACE, 2)))
    events = watched(video, FACES)
    assert scenes(events) == near((1, 3)) and not gaps(events)
    assert [it["track"] for it in events if it["event"] == "start"] == [1]


def test_a_track_that_begins_later_is_a_gap(tmp_path):
    first = write_video(tmp_path / "a.ts", film((CUP, 8))).read_bytes()
    both = write_tracks(tmp_path / "b.ts", film((CUP, 2)), film((FACE, 2))).read_bytes()
    events, status = piped(first + both)
    assert status == 3
    assert any("track" in it["reason"] for it in events if it["event"] == "gap")


@pytest.mark.realtime
def test_video_that_is_dropped_to_keep_up_is_a_gap_but_a_file_waits(tmp_path, web, monkeypatch):
    video = write_video(tmp_path / "a.ts", film((CUP, 3)))
    predict, slowed = DetectorScorer.predict, set()

    def slow_at_first(scorer, picture):
        time.sleep(0 if threading.get_ident() in slowed else 2.5)
        slowed.add(threading.get_ident())
        return predict(scorer, picture)

    monkeypatch.setattr(DetectorScorer, "predict", slow_at_first)
    events = watched([video, f"{web.url}/live/a.ts"], FACES, retries=0)
    assert {(it["input"], it["reason"]) for it in events if it["event"] == "gap"} == {
        (1, "the machine could not keep up")
    }


@settings(derandomize=True)
@given(st.lists(st.binary(max_size=9)), st.integers(0, 60), st.integers(0, 60))
def test_a_recording_reads_as_the_file_would(chunks, start, count):
    recording = Recording()
    for chunk in chunks:
        recording.add(recording.seek(0, os.SEEK_END), chunk)
    recording.seek(start)
    assert recording.read(count) == b"".join(chunks)[start : start + count]


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMATS)
def test_a_video_that_is_cut_short_or_damaged_has_a_gap_and_a_whole_one_has_none(
    tmp_path, web, name
):
    noise = np.random.default_rng(0).integers(0, 30, (96, *CUP.shape), np.uint8)
    data = write_video(tmp_path / name, list(CUP // 2 + noise), **FORMATS[name]).read_bytes()
    third = len(data) // 3
    (tmp_path / f"cut-{name}").write_bytes(data[: 2 * third + 1])
    (tmp_path / f"bad-{name}").write_bytes(data[:third] + bytes(third) + data[2 * third :])
    files = [name, f"cut-{name}", f"bad-{name}"]
    sources = [*(tmp_path / it for it in files), *(f"{web.url}/{it}" for it in files)]
    events = watched([*sources, f"{web.url}/short/{name}"], FACES, retries=0)
    found = [bool(gaps(it for it in events if it["input"] == n)) for n in range(7)]
    assert found == [False, True, True, False, True, True, True]
    assert kinds(events).count("ended") == 7
    events, status = piped(data[: 2 * third + 1])
    assert gaps(events) and status == 3


@pytest.mark.realtime
def test_a_whole_video_on_standard_input_is_clean(tmp_path):
    events, status = piped(write_video(tmp_path / "a.mkv", film((CUP, 1))).read_bytes())
    assert status == 0 and kinds(events) == ["connected", "ended"]


@pytest.mark.slow
def test_an_index_at_the_end_is_read_by_ranges_and_a_broken_download_goes_on(tmp_path, web):
    noise = np.random.default_rng(0).integers(0, 20, (48, *FACE.shape), np.uint8)
    write_video(tmp_path / "a.mp4", list(FACE.clip(max=235) + noise))
    events = watched([f"{web.url}/ranges/a.mp4", f"{web.url}/ranges/short/a.mp4"], FACES)
    assert kinds(events).count("end") == 2 and not gaps(events)


@pytest.mark.slow
@pytest.mark.parametrize("lost", [0, 2, 4])
def test_a_missing_segment_is_a_gap(tmp_path, web, lost):
    write_segments(tmp_path, film((CUP, 5)))
    (tmp_path / f"a{lost}.ts").unlink()
    events = watched(f"{web.url}/a.m3u8", FACES)
    assert any("404" in it["reason"] for it in events if it["event"] == "gap")
    # Without the first, the clock starts at the second.
    assert lost == 0 or any(start < lost + 0.1 and end > lost + 0.9 for start, end in gaps(events))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["fmp4", "ranges", "encrypted", "moved"])
def test_playlists_of_every_kind_are_watched_whole(tmp_path, web, kind):
    (tmp_path / "key").write_bytes(b"0123456789abcdef")
    (tmp_path / "key.txt").write_text(f"key\n{tmp_path / 'key'}\n")
    options = {
        "fmp4": {"hls_segment_type": "fmp4"},
        "ranges": {"hls_flags": "single_file"},
        "encrypted": {"hls_key_info_file": str(tmp_path / "key.txt")},
    }
    write_segments(tmp_path, film((CUP, 1), (FACE, 2)), **options.get(kind, {}))
    web.redirects["/old/a.m3u8"] = "/a.m3u8"
    (tmp_path / "moved.m3u8").write_text("#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nold/a.m3u8\n")
    name = "moved" if kind == "moved" else "a"
    events = watched([f"{web.url}/{name}.m3u8", f"{web.url}/ranges/{name}.m3u8"], FACES)
    for number in (0, 1):
        assert scenes([it for it in events if it["input"] == number]) == near((1, 3))
    assert not gaps(events)


@pytest.mark.slow
def test_variants_are_watched_once_and_angles_each(tmp_path, web):
    frames = film((FACE, 6))
    write_segments(tmp_path, frames, "large")
    write_segments(tmp_path, [it[::2, ::2] for it in frames], "small")
    write_segments(tmp_path, film((CUP, 6)), "cup")
    variant = "#EXT-X-STREAM-INF:BANDWIDTH={}\n{}.m3u8\n"
    angle = '#EXT-X-MEDIA:TYPE=VIDEO,GROUP-ID="v",NAME="{0}",URI="{0}.m3u8"\n'
    (tmp_path / "cues.m3u8").write_text(playlist("a.vtt"))
    (tmp_path / "a.vtt").write_text("WEBVTT\n")
    cues = '#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="en",URI="cues.m3u8"\n'
    (tmp_path / "sizes.m3u8").write_text(
        f"#EXTM3U\n{cues}" + variant.format(1, "small") + variant.format('2,SUBTITLES="s"', "large")
    )
    (tmp_path / "angles.m3u8").write_text(
        "#EXTM3U\n" + angle.format("large") + variant.format('2,VIDEO="v"', "cup")
    )
    events = watched(f"{web.url}/sizes.m3u8", FACES)
    assert scenes(events) == near((0, 6)) and not gaps(events)
    assert any("subtitles" in (it["not_assessed"] or ()) for it in events)
    assert "/large5.ts" in web.paths and "/small5.ts" not in web.paths
    assert scenes(watched(f"{web.url}/angles.m3u8", FACES)) == near((0, 6))


@pytest.mark.slow
def test_joined_recordings_are_no_gap_but_a_clock_that_jumps_ahead_is(tmp_path, web):
    early = write_video(tmp_path / "a.ts", film((CUP, 2)))
    late = write_video(tmp_path / "b.ts", film((CUP, 2)), times=[60 + n / 24 for n in range(48)])
    (tmp_path / "looped.ts").write_bytes(early.read_bytes() * 2)
    (tmp_path / "jump.ts").write_bytes(early.read_bytes() + late.read_bytes())
    (tmp_path / "a.m3u8").write_text(playlist("a.ts", "#EXT-X-DISCONTINUITY", "b.ts"))
    events = watched([tmp_path / "looped.ts", f"{web.url}/a.m3u8", tmp_path / "jump.ts"], FACES)
    assert [(it["input"], it["reason"]) for it in events if it["event"] == "gap"] == [
        (2, "the stream's clock jumped 58 s ahead")
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("slides", [1, 50])
def test_a_last_frame_stays_on_screen_while_the_sound_runs(tmp_path, name, slides):
    frames = [*[CUP] * (slides - 1), FACE]
    with av.open(str(tmp_path / name), "w") as container:
        video, sound = add_video(container, frames), container.add_stream("aac", 8000)
        mux_frames(container, video, frames)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 48_000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux([*sound.encode(silence), *sound.encode()])
    events = watched(tmp_path / name, FACES)
    assert scenes(events) == near(((slides - 1) / 24, 6), within=0.3) and not gaps(events)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_slide_between_two_looks_lasts_until_the_next_frame(tmp_path, name):
    times = [*(n / 24 for n in range(26)), *(5 + n / 24 for n in range(24))]
    video = write_video(tmp_path / name, [*[CUP] * 25, FACE, *[CUP] * 24], times=times)
    events = watched(video, FACES)
    assert scenes(events) == near((25 / 24, 5))
    assert len(gaps(events)) == (name == "a.mkv")  # only MP4 lists every frame


@pytest.mark.slow
def test_subtitles_are_judged_or_named(tmp_path):
    german = "Wir treffen uns morgen früh am Bahnhof und fahren dann zusammen in die Berge."
    cues = {1: "We will meet at the station in the morning.", 2: german}
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        video = add_video(container, frames := film((CUP, 3)))
        track = container.add_mux_stream("subrip")
        for second, text in cues.items():
            packet = av.Packet(text.encode())
            packet.stream, packet.time_base = track, Fraction(1, 1000)
            packet.pts, packet.dts, packet.duration = 1000 * second, 1000 * second, 500
            container.mux(packet)
        mux_frames(container, video, frames)
    events = watched(tmp_path / "a.mkv", figleaf.Policy(thresholds={"SEXUAL_TEXT": 0.0001}))
    assert scenes(events) == [(1, 1.5)] and gaps(events) == [(2, 2.5)]
    events = watched(tmp_path / "a.mkv", figleaf.Policy(text=False))
    assert "subtitles" in events[0]["not_assessed"] and not gaps(events)


@pytest.mark.parametrize("name", ["effort", "fps", "depth", "purpose"])
def test_an_option_that_it_would_ignore_is_an_error(name):
    with pytest.raises(TypeError, match=name):
        figleaf.watch("a.ts", **{name: "quick"})
    assert run("watch").returncode == 2
