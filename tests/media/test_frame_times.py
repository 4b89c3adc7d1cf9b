"""When each frame is on screen: slide shows are built, and scanned for what was built."""

import io
import os
import random
from fractions import Fraction
from itertools import accumulate

import av
import numpy as np
import pytest
from PIL import Image
from support import CUP, FACE, FACES, add_video, mux_frames, near, run, spans

import figleaf
from figleaf.media.seek import frames_at

SEED = os.environ.get("FIGLEAF_SLIDES_SEED", "")
RATE = 25
NO_B = {"bf": "0"}
MANY_B = {"x264-params": "bframes=8:b-adapt=0:scenecut=0"}
OPEN_GOP = {"x264-params": "open-gop=1:bframes=2:b-adapt=0:scenecut=0:keyint=4"}
TWO_B = {"bf": "2", "g": "6", "sc_threshold": "1000000000"}
TIMED = [
    ("mp4", "libx264", {}),
    ("mp4", "libx264", OPEN_GOP),
    ("mov", "libx265", {}),
    ("mkv", "libx264", MANY_B),
    ("mkv", "libsvtav1", {"b": "0", "crf": "20"}),
    ("webm", "libvpx-vp9", {}),
    ("flv", "libx264", {}),
    ("ts", "libx264", {}),
    ("avi", "libx264", NO_B),
    ("avi", "mpeg4", {}),
    ("wmv", "wmv2", {}),
]
UNTIMED = [
    ("avi", "libx264", NO_B),
    ("avi", "libx264", MANY_B),
    ("avi", "libx264", OPEN_GOP),
    ("avi", "libx265", {}),
    ("avi", "mpeg4", TWO_B),
    ("avi", "mpeg2video", TWO_B),
    ("asf", "libx264", {}),
    ("asf", "mpeg4", TWO_B),
    ("h264", "libx264", MANY_B),
    ("hevc", "libx265", {}),
    ("m4v", "mpeg4", TWO_B),
]
SOUND_CODECS = {"webm": "libopus", "avi": "mp2", "wmv": "mp2", "asf": "mp2", "mpg": "mp2"}


def write_slides(
    path, slides, kind=TIMED[0], *, rate=RATE, sound=0, sound_from=0, last=1, muxing=None
):
    """`slides` are (frame number, picture). The last is stored as `last` frames long."""
    suffix, codec, options = kind
    path = path / f"slides.{suffix}"
    form = "m4v" if suffix == "m4v" else None
    with av.open(str(path), "w", form, container_options=muxing or {}) as out:
        # PyAV puts no HEVC in an AVI, so it goes into an MPEG-4 track that is renamed.
        is_renamed = (suffix, codec) == ("avi", "libx265")
        home = av.open(io.BytesIO(), "w", "hevc") if is_renamed else out
        video = add_video(home, [CUP], codec, rate, {"g": "250", **options})
        track = add_video(out, [CUP], "mpeg4", rate) if is_renamed else video
        audio = sound and out.add_stream(SOUND_CODECS.get(suffix, "aac"), 48_000, layout="mono")
        out.start_encoding()
        packets = []
        for number, picture in slides:
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts, frame.time_base = number, 1 / Fraction(rate)
            packets += video.encode(frame)
        packets += video.encode()
        for packet in packets:
            packet.duration = last if packet.pts == slides[-1][0] else 1
            packet.stream = track
        if audio:
            samples = np.zeros((1, round(sound * 48_000)), np.float32)
            silence = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
            silence.sample_rate, silence.pts = 48_000, sound_from * 48_000
            packets += audio.encode(silence) + audio.encode()
        out.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    if is_renamed:
        path.write_bytes(path.read_bytes().replace(b"FMP4", b"HEVC"))
    return path


@pytest.fixture(scope="module")
def every_effort(scanners):
    return {**scanners, "all": figleaf.Scanner(FACES, fps="all")}


def assert_found(every_effort, path, expected, within=0.13):
    for effort, scanner in every_effort.items():
        result = scanner.scan(path)
        assert (effort, result.status, result.reason) == (effort, "ok", None)
        assert (effort, spans(result.segments)) == (effort, near(*expected, within=within))
        assert result.coverage.longest_gap <= 10.001
    assert result == scanner.scan(path, threads=1)
    return result


def assert_played(path, slides, times):
    """What previews and `explain` show at each time."""
    for (_, picture), time in zip(slides, times, strict=True):
        with path.open("rb") as file:
            (shown,) = frames_at(file, path.suffix[1:], 0, [time])
            assert abs(shown.render(shown.whole, 1) - picture.astype(int)).mean() < 10, time


def name_of(kind):
    return "-".join([*kind[:2], *kind[2].values()])


@pytest.mark.slow
@pytest.mark.parametrize("kind", TIMED, ids=name_of)
def test_slides_of_any_length_and_a_last_one_under_sound(every_effort, tmp_path, kind):
    chance = random.Random(name_of(kind) + SEED)
    lengths = [chance.choice([55, 76, 130, 400]) for _ in range(chance.choice([2, 4, 6]))]
    *starts, end = [0, *accumulate(lengths)]
    slides = [(start, FACE if n % 2 else CUP) for n, start in enumerate(starts)]
    path = write_slides(tmp_path, slides, kind, sound=end / RATE)
    edges = np.array([*starts, end]) / RATE
    result = assert_found(every_effort, path, list(zip(edges[1::2], edges[2::2], strict=True)))
    assert result.duration == result.segments[-1].end and result.timeline[-1] > 0.4
    assert result.flagged_share == pytest.approx(sum(lengths[1::2]) / end, abs=0.03)
    assert_played(path, slides, edges[1:] - 0.3)


@pytest.mark.slow
@pytest.mark.parametrize("kind", UNTIMED, ids=name_of)
def test_slow_frames_without_presentation_times(every_effort, tmp_path, kind):
    chance = random.Random(name_of(kind) + SEED)
    seconds = 1 if kind[1] == "mpeg2video" else chance.choice([1, 2, 3])
    face = chance.randrange(1, 10)
    slides = [(n, FACE if n == face else CUP) for n in range(11)]
    path = write_slides(tmp_path, slides, kind, rate=Fraction(1, seconds))
    efforts = {name: it for name, it in every_effort.items() if name != "quick" or seconds > 1}
    assert_found(efforts, path, [(face * seconds, (face + 1) * seconds)], within=0.01)
    assert_played(path, slides, np.arange(11) * seconds + 0.5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", UNTIMED[:8], ids=name_of)
def test_a_pause_holds_the_frame_that_was_shown_before_it(every_effort, tmp_path, kind):
    held = random.Random(name_of(kind) + SEED).randrange(26, 34)
    slides = [(n + 100 * (n > held), FACE if n == held else CUP) for n in range(50)]
    path = write_slides(tmp_path, slides, kind)
    assert_found(every_effort, path, [(held / RATE, (held + 101) / RATE)], within=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("kind", TIMED + UNTIMED[1:8], ids=name_of)
def test_a_film_whose_last_frame_alone_shows_a_face(every_effort, tmp_path, kind):
    count = random.Random(name_of(kind) + SEED).randrange(26, 34)
    slides = [(n, FACE if n == count else CUP) for n in range(count + 1)]
    path = write_slides(tmp_path, slides, kind, sound=5)
    assert_found(every_effort, path, [(count / RATE, 5)], within=0.2)


@pytest.mark.parametrize("kind", TIMED, ids=name_of)
def test_one_frame_under_a_long_sound_track(every_effort, tmp_path, kind):
    assert_found(every_effort, write_slides(tmp_path, [(0, FACE)], kind, sound=14), [(0, 14)])


@pytest.mark.slow
@pytest.mark.parametrize("kind", TIMED, ids=name_of)
def test_a_frame_held_in_mid_film_under_sound(every_effort, tmp_path, kind):
    slides = [(n + 350 * (n > 30), FACE if n == 30 else CUP) for n in range(50)]
    assert_found(every_effort, write_slides(tmp_path, slides, kind, sound=16), [(1.2, 15.24)])


@pytest.mark.parametrize("kind", [TIMED[0], TIMED[3], TIMED[5], *TIMED[8:10]], ids=name_of)
def test_a_last_frame_that_the_container_holds(every_effort, tmp_path, kind):
    path = write_slides(tmp_path, [(0, CUP), (51, FACE)], kind, last=99)
    assert_found(every_effort, path, [(2.04, 6)])


@pytest.mark.parametrize("kind", [TIMED[0], TIMED[3], TIMED[6], TIMED[7]], ids=name_of)
def test_a_first_frame_that_starts_late(every_effort, tmp_path, kind):
    slides = [(200, CUP), (250, CUP), (300, CUP), (350, CUP), (375, FACE)]
    path = write_slides(tmp_path, slides, kind, sound=18)
    assert_found(every_effort, path, [(15, 18)])


@pytest.mark.parametrize("kind", [TIMED[0], TIMED[3], TIMED[10]], ids=name_of)
def test_sound_that_starts_late(every_effort, tmp_path, kind):
    path = write_slides(tmp_path, [(0, FACE), (75, CUP), (150, CUP)], kind, sound=3, sound_from=4)
    assert_found(every_effort, path, [(0, 3)])


def test_sound_that_an_asf_muxer_put_back_for_reordered_frames(every_effort, tmp_path):
    slides = [(n, FACE if n == 2 else CUP) for n in range(6)]
    path = write_slides(tmp_path, slides, UNTIMED[6], rate=Fraction(1, 2), sound=12)
    assert_found(every_effort, path, [(4, 6)])


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_the_shorter_of_two_tracks_keeps_its_last_frame(every_effort, tmp_path, suffix):
    with av.open(str(path := tmp_path / f"a.{suffix}"), "w") as out:
        films = [[CUP] * 25, [*[CUP] * 5, FACE]]
        for stream, frames in [(add_video(out, frames, rate=5), frames) for frames in films]:
            mux_frames(out, stream, frames)
    assert assert_found(every_effort, path, [(1, 5)]).segments[0].track == 1


@pytest.mark.parametrize(
    ("kind", "muxing"),
    [(TIMED[5], {"live": "1"}), (TIMED[0], {"movflags": "frag_keyframe+empty_moov"})],
)
def test_a_recording_that_declares_no_duration(every_effort, tmp_path, kind, muxing):
    kind = (*kind[:2], NO_B)
    path = write_slides(tmp_path, [(0, CUP), (51, FACE)], kind, sound=6, muxing=muxing)
    assert_found(every_effort, path, [(2.04, 6)])


def test_a_silent_transport_stream_of_long_slides(every_effort, tmp_path):
    slides = [(0, CUP), (375, FACE), (750, CUP)]
    assert_found(every_effort, write_slides(tmp_path, slides, ("ts", "libx264", NO_B)), [(15, 30)])


@pytest.mark.parametrize("kind", [TIMED[0], TIMED[3], TIMED[6], TIMED[9]], ids=name_of)
def test_a_file_that_ends_early_does_not_hold_its_last_frame(every_effort, tmp_path, kind):
    slides = [(0, CUP), (25, CUP), (50, CUP), (75, CUP), (250, FACE)]
    muxing = {"movflags": "faststart"} if kind[0] == "mp4" else {}
    data = write_slides(tmp_path, slides, (*kind[:2], NO_B), sound=11, muxing=muxing).read_bytes()
    with av.open(io.BytesIO(data)) as container:
        cut = max(packet.pos or 0 for packet in container.demux(video=0)) - 8
    for scanner in every_effort.values():
        assert scanner.scan(data[:cut]).status == "partial"
    if kind[0] == "avi":  # as a download that was given its full size first
        assert scanner.scan(data[:cut].ljust(len(data), b"\0")).status == "partial"


@pytest.mark.parametrize("form", ["GIF", "PNG", "WEBP"])
def test_the_last_frame_of_an_animation(every_effort, form):
    first, *rest = map(Image.fromarray, [*(np.roll(CUP, n, 1) for n in range(7)), FACE])
    delays = [30] * 7 + [2500]
    first.save(data := io.BytesIO(), form, save_all=True, append_images=rest, duration=delays)
    assert_found(every_effort, data.getvalue(), [(0.21, 2.71)])


@pytest.mark.slow
def test_the_commands_keep_the_last_frame_to_the_end(tmp_path):
    path = write_slides(tmp_path, [(0, CUP), (75, FACE)], sound=11)
    run("scan", path, "--policy", FACES, "--case", tmp_path / "case.db")
    listed = run("export", tmp_path / "case.db", "--format", "edl")
    assert listed.returncode == 0, listed.stderr
    start, end, _ = map(float, path.with_suffix(".edl").read_text().split())
    assert 2 <= start <= 3 and end >= 11
    explained = run("explain", path, "--time", 10, "--policy", FACES, "--out", tmp_path / "a.png")
    assert explained.returncode == 0, explained.stderr
