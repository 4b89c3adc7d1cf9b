import math

import numpy as np
import pytest
from PIL import Image
from support import CUP, FACE, FACES, PORTRAIT, face_between, film, near, spans, write_video

import figleaf

EFFORTS = ["quick", "standard", "thorough"]


@pytest.fixture(scope="module")
def two_scenes(tmp_path_factory):
    frames = film((CUP, 2.1), (FACE, 1), (CUP, 3.4), (FACE, 2.5), (CUP, 1), rate=30)
    return write_video(tmp_path_factory.mktemp("video") / "a.mp4", frames, rate=30)


@pytest.mark.parametrize("effort", ["standard", "thorough"])
def test_scenes_are_located_scored_and_described(scanners, two_scenes, effort):
    result = scanners[effort].scan(two_scenes)
    assert (result.kind, result.status, result.flagged, result.severity) == ("video", "ok", True, 1)
    assert (result.width, result.height, result.duration) == (320, 192, 10)
    assert spans(result.segments) == near((2.1, 3.1), (6.5, 9))
    assert result.flagged_share == pytest.approx(0.35, abs=0.02)
    assert result.rank_score == max(segment.rank_score for segment in result.segments)
    for segment in result.segments:
        assert segment.rank_score == pytest.approx(1 + math.log(segment.score), abs=0.01)
        assert 2 <= len(segment.objects) <= 8
        assert all(segment.start <= item.time < segment.end for item in segment.objects)


def test_each_effort_looks_as_often_as_it_promises(scanners, two_scenes):
    quick, standard, thorough = (scanners[effort].scan(two_scenes).coverage for effort in EFFORTS)
    assert 3 <= quick.frames <= 12 < standard.frames < 70 < 120 <= thorough.frames < 130
    assert standard.longest_gap <= 0.34 and thorough.longest_gap <= 0.09
    assert figleaf.scan(two_scenes, fps="all").coverage.frames == 300
    assert 20 <= figleaf.scan(two_scenes, fps=2).coverage.frames <= 25


@pytest.mark.parametrize("seed", range(6))
def test_standard_finds_every_one_second_scene_at_any_rate(scan, tmp_path, seed):
    rate = (10, 15, 24, 25, 30, 60)[seed]
    gaps = np.random.default_rng(seed).integers(1.5 * rate, 2.5 * rate, 3) / rate
    frames = film(*(shot for gap in gaps for shot in ((CUP, gap), (FACE, 1))), rate=rate)
    options = {"g": "999", "x264-params": "scenecut=0:bframes=8:b-adapt=0"} if seed % 2 else {}
    result = scan(write_video(tmp_path / "a.mp4", frames, rate=rate, options=options))
    assert spans(result.segments) == near(
        *((end - 1, end) for end in (gaps + 1).cumsum()), within=0.2
    )


@pytest.mark.parametrize("effort", EFFORTS)
def test_the_result_is_the_same_on_any_number_of_threads(scanners, two_scenes, effort):
    scan = scanners[effort].scan
    assert scan(two_scenes, threads=1) == scan(two_scenes, threads=2) == scan(two_scenes)


@pytest.mark.parametrize(
    ("rule", "flagged"), [("any", True), ("majority", False), (0.3, True), (0.4, False)]
)
def test_verdict_rules_weigh_time_and_not_looks(two_scenes, rule, flagged):
    result = figleaf.scan(two_scenes, figleaf.Policy(rule=rule, severity={"FACE_FEMALE": 1}))
    assert (result.flagged, len(result.segments)) == (flagged, 2)


def test_majority_flags_a_video_that_is_mostly_scene(tmp_path):
    video = write_video(tmp_path / "a.mp4", face_between(1, 4, 5))
    assert figleaf.scan(video, figleaf.Policy(rule="majority", severity={"FACE_FEMALE": 1})).flagged


def test_a_brief_hit_is_a_glimpse_unless_it_is_strong_or_most_of_the_video(scan, tmp_path):
    brief = write_video(tmp_path / "brief.mp4", face_between(2, 2.5, 5))
    short = write_video(tmp_path / "short.mp4", face_between(0, 0.5, 0.75))
    doubtful = figleaf.Scanner(figleaf.Policy(threshold=0.72, severity={"FACE_FEMALE": 1}))
    glimpsed = doubtful.scan(brief)
    assert (glimpsed.flagged, glimpsed.segments, glimpsed.severity) == (False, [], 0)
    assert spans(glimpsed.glimpses) == near((2, 2.5)) and glimpsed.glimpses[0].objects
    assert spans(scan(brief).segments) == near((2, 2.5))
    assert doubtful.scan(short).flagged


def test_a_short_break_is_bridged_and_a_long_one_is_not(scan, tmp_path):
    frames = film((FACE, 2), (CUP, 0.75), (FACE, 2), (CUP, 1.5), (FACE, 2))
    result = scan(write_video(tmp_path / "a.mp4", frames))
    assert spans(result.segments) == near((0, 4.75), (6.25, 8.25))


@pytest.mark.parametrize("start", np.arange(0, 8, 2) / 12 + 3)
@pytest.mark.parametrize(("effort", "frames"), [("standard", 4), ("thorough", 1)])
def test_a_small_new_object_is_seen_at_every_stop_of_an_unchanged_picture(
    scanners, tmp_path, start, effort, frames
):
    """It stays only for the time between two stops."""
    scan = scanners[effort].scan
    empty = np.asarray(Image.fromarray(CUP).resize((640, 360)))
    (with_face := empty.copy())[20:130, 500:610] = PORTRAIT.resize(
        (110, 110), box=(110, 20, 290, 200)
    )
    first = round(start * 12)
    result = scan(
        write_video(
            tmp_path / "a.mp4", [empty] * first + [with_face] * frames + [empty] * 30, rate=12
        )
    )
    assert spans(result.segments + result.glimpses) == near(
        (start, start + frames / 12), within=0.02
    )


@pytest.mark.parametrize(
    ("fps", "effort", "looks"),
    [(None, "standard", 30), (None, "thorough", 80), ("all", None, 240)],
)
@pytest.mark.slow
def test_an_unchanged_picture_is_scored_again_and_again(tmp_path, monkeypatch, fps, effort, looks):
    scanner, runs = figleaf.Scanner(FACES, effort, fps=fps), []
    detector = scanner._pipeline.ensemble.scorers[0].detector
    monkeypatch.setattr(
        detector, "detect", lambda *it, real=detector.detect: runs.append(1) or real(*it)
    )
    result = scanner.scan(
        write_video(tmp_path / "a.mp4", [CUP] * 240, rate=12, options={"g": "999"})
    )
    assert looks <= len(runs) <= looks + 3 and result.coverage.longest_gap <= 0.333


def test_each_shot_of_a_segment_has_its_keyframes(scan, tmp_path):
    frames = film((FACE, 4), (FACE[:, ::-1], 1.5), (FACE, 4))
    (segment,) = scan(write_video(tmp_path / "a.mp4", frames)).segments
    assert segment.cuts == pytest.approx([4, 5.5], abs=0.13)
    on_the_right = [item.time for item in segment.objects if item.box[2] > 200]
    assert on_the_right and all(4 <= time < 5.5 for time in on_the_right)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("key_interval", [1, 8, 50, 54, 9999])
def test_quick_never_leaves_a_gap_over_ten_seconds(scanners, tmp_path, suffix, key_interval):
    frames = [frame[::2, ::2] for frame in face_between(21, 32, 45, rate=5)]
    options = {"g": str(key_interval), "sc_threshold": "0"}
    result = scanners["quick"].scan(
        write_video(tmp_path / f"a.{suffix}", frames, rate=5, options=options)
    )
    assert (result.status, result.flagged) == ("ok", True)
    assert result.duration == pytest.approx(45, abs=0.3)
    assert result.coverage.longest_gap <= 10.001 and result.coverage.frames <= 46


def test_black_bars_do_not_shrink_the_subject(scan, tmp_path):
    wide = np.zeros((720, 1280, 3), np.uint8)
    wide[264:456, 540:740] = FACE[:, 20:220]
    (segment,) = scan(write_video(tmp_path / "a.mp4", [wide] * 30)).segments
    alone = scan(np.ascontiguousarray(FACE[:, 20:220])).objects[0]
    assert segment.score == pytest.approx(alone.score, abs=0.1)
    assert segment.objects[0].box == pytest.approx(np.add(alone.box, (540, 264) * 2), abs=8)


def test_progress_rises_to_the_end(two_scenes):
    shares = []
    figleaf.Scanner(FACES).scan(two_scenes, shares.append, threads=1)
    assert shares == sorted(shares) and 0.95 < shares[-1] <= 1
