import json

import numpy as np
import pytest
from live_support import scenes, watched
from model_support import COFFEE, crop
from support import PORTRAIT, near, run, spans, write_video

import figleaf
from figleaf.models.visual.motion import describe
from figleaf.options import Purpose, ScanOptions
from figleaf.scanning.pipeline import Pipeline

LOSSLESS = {"rate": 12, "options": {"crf": "0"}}


def drifting(seed, *read_chunks):
    """Each stretch is seconds, and pixels a frame down and across. Down stands in for explicit."""
    picture = np.asarray(crop((PORTRAIT, COFFEE)[seed % 2], np.random.default_rng(seed), 96))
    steps = [
        (down, across) for seconds, down, across in read_chunks for _ in range(round(12 * seconds))
    ]
    return [np.roll(picture, tuple(shift), (0, 1)) for shift in np.cumsum(steps, axis=0)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("motion"), ["path,label,start,end"]
    for seed in range(15):
        way, is_positive = (1, -1, 2)[seed % 3], seed % 4 > 0
        frames = drifting(
            seed,
            (2, 0, way),
            (4, way * is_positive, -way * (not is_positive)),
            (1, 0, 0),
            (1, 0, -way),
        )
        write_video(folder / f"{seed}.mp4", frames, rate=12)
        rows.append(f"{seed}.mp4,1,2,6" if is_positive else f"{seed}.mp4,0,,")
    (folder / "labels.csv").write_text("\n".join(rows))
    done = run(
        "train",
        "motion",
        folder / "labels.csv",
        "--out",
        folder / "model",
        "--size",
        64,
        "--epochs",
        1,
    )
    assert done.returncode == 0, done.stderr
    return folder / "model", done.stdout


@pytest.fixture(scope="module")
def model(trained):
    return trained[0]


def test_the_table_compares_every_descriptor_and_fusion_with_a_still_image(trained):
    config = json.loads((trained[0] / "model.json").read_text())
    table = config["training"]["table"]
    assert len(table) == 8 and all(title in trained[1] for title in (*table, "Context-dependent"))
    assert (
        1 - table["Fusion: Random forest"]["accuracy"] < (1 - table["Still image"]["accuracy"]) / 2
    )
    assert (
        config["motion"]["interval"] == pytest.approx(1 / 6)
        and config["motion"]["verdict_share"] < 0.3
    )
    assert {path.suffix for path in trained[0].iterdir()} == {".onnx", ".json", ".txt"}


def test_scan_watch_and_evaluate_agree_at_any_number_of_threads(model, tmp_path):
    video = write_video(tmp_path / "a.mp4", drifting(50, (9, 0, 1), (7, 1, 0), (4, 0, -1)), rate=12)
    scanner = figleaf.Scanner(model=model)
    result = scanner.scan(video)
    assert (
        result.flagged
        and spans(result.segments) == near((9, 16), within=0.4)
        and result == scanner.scan(video, threads=1)
    )
    assert scenes(watched(video, model=model)) == near(*spans(result.segments), within=0.2)
    (labels := tmp_path / "labels.csv").write_text("path,label,start,end\na.mp4,1,9,16")
    report = figleaf.evaluate(labels, model=model)
    own = json.loads((model / "model.json").read_text())["training"]["table"][
        "Fusion: Random forest"
    ]
    assert report["frames"]["accuracy"] > 0.95
    assert report["drop"]["figures"]["accuracy"]["own"] == own["accuracy"]


@pytest.mark.parametrize("kept", [13, 30, 59])
def test_a_frames_score_never_depends_on_a_later_frame(model, tmp_path, kept):
    scanner = Pipeline(ScanOptions(model=model, alone=True), Purpose.MEASURE)
    frames = drifting(51, (2, 0, 1), (2, 1, 1), (3, 1, 0))
    futures = [frames[kept:], [], drifting(52, (3, 0, -2))]
    timelines = [
        scanner.scan(write_video(tmp_path / "a.mp4", frames[:kept] + future, **LOSSLESS)).timeline
        for future in futures
    ]
    assert (
        timelines[0][:kept] == timelines[1] == timelines[2][:kept] and timelines[0] != timelines[2]
    )


def test_a_cut_does_not_look_like_movement(model, tmp_path):
    scanner = Pipeline(ScanOptions(model=model, alone=True), Purpose.MEASURE)
    stills = [frame for seed in range(60, 72) for frame in drifting(seed, (1, 0, 0))]
    assert max(scanner.scan(write_video(tmp_path / "a.mp4", stills, **LOSSLESS)).timeline) < 0.5
    moving = [frame for seed in range(60, 66) for frame in drifting(seed, (1, 1, 0))]
    [segment] = scanner.scan(write_video(tmp_path / "b.mp4", moving, **LOSSLESS)).segments
    assert segment.end - segment.start > 5.7 and segment.cuts == [1, 2, 3, 4, 5]


def test_its_verdict_share_holds_unless_the_policy_has_a_rule(model, tmp_path):
    (strict := tmp_path / "strict").mkdir()
    for path in model.iterdir():
        (strict / path.name).write_bytes(path.read_bytes())
    config = json.loads((strict / "model.json").read_text())
    config["motion"]["verdict_share"] = 0.5
    (strict / "model.json").write_text(json.dumps(config))
    video = write_video(tmp_path / "a.mp4", drifting(53, (5, 0, 1), (2, 1, 0)), rate=12)
    result = figleaf.scan(video, model=strict)
    assert result.segments and result.flagged is False
    assert figleaf.scan(video, figleaf.Policy(rule="any"), model=strict).flagged


@pytest.mark.parametrize(("down", "across"), [(2, 0), (-2, 0), (0, 2), (0, -2), (9, -9)])
def test_the_flows_keep_direction_and_size(down, across):
    before, now = drifting(1, (2 / 12, down, across))
    change = describe(before, now)
    for name in ("pyramid_flow", "flow")[: 1 + (abs(down) < 5)]:
        x, y, size = np.median(change.pictures[name][24:72, 24:72], axis=(0, 1))
        assert (
            np.round((np.array([x, y]) - 127.5) / size * 2).tolist()
            == np.sign([across, down]).tolist()
        )
        assert (size > 200) == (abs(down) > 5)
    assert not change.is_cut and change.pictures["similarity"].mean() > 50
    assert describe(now, now).pictures["similarity"].max() < 8


def test_the_still_picture_and_the_other_fusions_can_be_chosen(model, tmp_path):
    options = [
        "--still",
        "--fusion",
        "svm",
        "--no-pretrained",
        "--interval",
        0.5,
        "--size",
        32,
        "--epochs",
        1,
    ]
    done = run(
        "train", "motion", model.with_name("labels.csv"), "--out", tmp_path / "model", *options
    )
    assert done.returncode == 0 and (tmp_path / "model/still.onnx").exists(), done.stderr
    result = figleaf.scan(model.with_name("0.mp4"), model=tmp_path / "model", alone=True)
    assert (result.status, result.coverage.longest_gap) == ("ok", 0.5)
