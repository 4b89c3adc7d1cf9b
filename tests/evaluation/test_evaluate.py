import json
import shutil

import numpy as np
import pytest
from container_support import CUP_JPEG, FACE_JPEG, zipped
from hypothesis import given, settings
from hypothesis import strategies as st
from model_support import RESNET, write_crops
from sklearn import metrics
from support import EXAMPLES, FACES, face_between, run, write_video
from text_support import GERMAN, SPAM, WALK, labelled, write_table

import figleaf
from figleaf.evaluation.metrics import Outcomes, describe


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """Faces from 2 s to 4 s in three films. The labels are wrong on purpose in all but one."""
    folder = tmp_path_factory.mktemp("films")
    for name, length in (("right", 6), ("longer", 8), ("false", 7)):
        write_video(folder / f"{name}.mp4", face_between(2, 4, length))
    write_video(folder / "clean.mp4", face_between(0, 0, 5))
    rows = [
        "path,label,start,end",
        "right.mp4,1,2,4",
        "longer.mp4,1,2,7",
        "false.mp4,0,,",
        "clean.mp4,0,,",
    ]
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder / "labels.csv"


@pytest.mark.slow
def test_figures_for_files_frames_and_segments_match_a_count_by_hand(films, tmp_path):
    done = run(
        "evaluate", films, "--policy", FACES, "--json", "--html", page := tmp_path / "a.html"
    )
    report = json.loads(done.stdout)
    assert done.returncode == 0 and report == figleaf.evaluate(films, policy=FACES)
    files, frames = report["files"], report["frames"]
    assert [files[name] for name in ("accuracy", "precision", "recall", "f1")] == [
        0.75,
        0.6667,
        1,
        0.8,
    ]
    assert list(frames["confusion"].values()) == [204, 24, 36, 48]
    kinds = [frames[name] for name in ("normal", "explicit", "context_dependent", "overlap")]
    assert kinds == pytest.approx([10 / 12, 4 / 7, 1, 4 / 9], abs=1e-4)
    assert report["segments"] == {
        "labelled": 2,
        "found": 3,
        "mean_overlap": 0.7,
        "recall": 0.5,
        "precision": 0.3333,
    }
    errors = report["worst_errors"]
    assert errors["false_alarms"][0]["path"].endswith("false.mp4") and not errors["misses"]
    assert [(it["label"], it["start"], it["end"]) for it in errors["times"]] == [
        (1, 4, 7),
        (0, 2, 4),
    ]
    assert page.read_text().count("<svg") == 6 and "false.mp4" in page.read_text()
    table = run("evaluate", films, "--policy", FACES).stdout
    assert "Frames (312)" in table and "4.0-7.0 s" in table and "context-dependent" in table


@pytest.mark.slow
def test_labels_are_read_as_people_save_them(films, tmp_path):
    rows = [
        "Checked in May",
        "",
        " End ;Label;Path;Start",
        "0:04;yes;a\\right.mp4;2,0",
        ";;;",
        "00:00:07,0;1.0;./a/longer.mp4 ;2s",
        ";FALSE;a/false.mp4;",
        ";0;a/clean.mp4;",
    ]
    shutil.copytree(films.parent, tmp_path / "a")
    (labels := tmp_path / "labels.csv").write_bytes("\r\n".join(rows).encode("utf-16"))
    saved, clean = (figleaf.evaluate(it, policy=FACES) for it in (labels, films))
    assert (saved["faults"], saved["files"], saved["frames"]) == (
        [],
        clean["files"],
        clean["frames"],
    )


@pytest.mark.slow
def test_what_was_not_judged_is_in_no_figure(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped({"face.jpg": FACE_JPEG}))
    (tmp_path / "cup.jpg").write_bytes(CUP_JPEG)
    (tmp_path / "cut.jpg").write_bytes(CUP_JPEG[:9000])
    (labels := tmp_path / "labels.csv").write_text(
        "path,label\na.zip!/face.jpg,1\ncup.jpg,0\ncut.jpg,0\nabsent.jpg,0"
    )
    done = run("evaluate", labels, "--policy", FACES, "--json")
    report = json.loads(done.stdout)
    assert (report["files"]["count"], report["files"]["accuracy"], report["frames"]) == (2, 1, None)
    assert done.returncode == 1 and "line 5" in done.stderr and "cut.jpg" in done.stderr


@pytest.mark.slow
def test_text_models_are_evaluated_and_refuse_their_own_rows(baking_model, tmp_path):
    table = write_table(
        tmp_path / "a.csv", [(SPAM, 1), (WALK, 0), (GERMAN, 0), (WALK + " Twice.", 1)]
    )
    report = figleaf.evaluate(table)
    assert (report["unit"], report["files"]["count"], report["files"]["recall"]) == ("text", 3, 0.5)
    assert (
        report["worst_errors"]["misses"][0]["path"].endswith("line 5")
        and len(report["not_judged"]) == 1
    )
    drop = figleaf.evaluate(table, model=baking_model)["drop"]
    assert drop["measured_on"] == "cross-validation" and drop["figures"]["recall"]["drop"] > 0.4
    shouted = write_table(tmp_path / "b.csv", [(text.upper(), label) for text, label in labelled()])
    assert "trained on all" in run("evaluate", shouted, "--model", baking_model).stderr
    assert (
        "'path' or 'text'"
        in run("evaluate", write_table(tmp_path / "c.csv", [], header=("a", "b"))).stderr
    )


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.integers(0, 20), st.booleans(), st.booleans(), st.integers(0, 5)), min_size=2
    )
)
def test_figures_agree_with_scikit_learn(rows):
    levels, truth, flagged, groups = map(
        np.array, zip(*rows, (3, True, True, 0), (9, False, False, 1), strict=True)
    )
    scores = levels / 20
    figures = describe(Outcomes(scores, truth, flagged, groups, truth))
    bins = (scores * 10).astype(int).clip(max=9)
    gaps = {it: abs(scores[bins == it].mean() - truth[bins == it].mean()) for it in set(bins)}
    expected = {
        "accuracy": metrics.accuracy_score(truth, flagged),
        "f1": metrics.f1_score(truth, flagged),
        "roc_auc": metrics.roc_auc_score(truth, scores),
        "average_precision": metrics.average_precision_score(truth, scores),
        "ece": np.mean([gaps[it] for it in bins]),
        "mce": max(gaps.values()),
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_intervals_resample_groups_and_true_probabilities_have_no_error():
    chance = np.random.default_rng(0)
    scores = chance.random(20_000).round(3)
    truth = chance.random(20_000) < scores
    figures = describe(Outcomes(scores, truth, scores > 0.5, np.arange(20_000), truth))
    assert (
        max(figures["ece"], figures["ace"]) < 0.015
        and np.ptp(figures["intervals"]["accuracy"]) < 0.02
    )
    by_error = 5 * (truth == (scores > 0.5)) + np.arange(20_000) % 5
    assert (
        np.ptp(
            describe(Outcomes(scores, truth, scores > 0.5, by_error, truth))["intervals"][
                "accuracy"
            ]
        )
        > 0.3
    )


@pytest.mark.extras
def test_a_classifier_is_calibrated_for_a_false_alarm_rate(tmp_path):
    """Its policy is kept in the folder. The labels are the wrong way round for the astronaut."""
    for name, seed in (("fit", 0), ("new", 1)):
        folder = write_crops(tmp_path / name, 40, seed)
        for old, new in (("positive", "x"), ("negative", "positive"), ("x", "negative")):
            (folder / old).rename(folder / new)
    policy = figleaf.Policy(severity={"cup": 2}, threshold=0.99)
    before = figleaf.evaluate(tmp_path / "new", model=RESNET, policy=policy)["files"]
    done = figleaf.calibrate(
        tmp_path / "fit", out := tmp_path / "model", 0.1, model=RESNET, policy=policy
    )
    report = figleaf.evaluate(tmp_path / "new", model=out)
    assert (
        0 < done["after"]["false_alarm_rate"] <= 0.1 and report["files"]["false_alarm_rate"] < 0.25
    )
    assert (
        report["files"]["ece"] < before["ece"] / 2
        and report["files"]["recall"] > 0.8 > before["recall"]
    )
    assert (
        report["provenance"][0]["calibrated"]
        and figleaf.evaluate(tmp_path / "fit", model=out)["calibrated_on"] == 80
    )


@pytest.mark.slow
def test_the_default_detector_is_calibrated_and_its_folder_takes_its_place(films, tmp_path):
    done = run(
        "calibrate",
        films,
        "--policy",
        FACES,
        "--out",
        out := tmp_path / "mine",
        "--false-alarms",
        0.15,
        "--json",
    )
    report = json.loads(done.stdout)
    assert report["unit"] == "frame" and report["after"]["ece"] < report["before"]["ece"]
    assert report["after"]["false_alarm_rate"] <= 0.15 and not list(out.glob("*.onnx"))
    result = figleaf.scan(EXAMPLES / "tour.mp4", model=out)
    assert [it.name for it in result.provenance.models] == ["mine"] and result.provenance.calibrated
    assert result.score == pytest.approx(2 / 3, abs=0.1)  # two of the three faces are labelled


def test_a_text_model_is_calibrated(tmp_path):
    table = write_table(
        tmp_path / "a.csv",
        [
            (f"{text} {WALK[: 9 * number]}", label)
            for number in range(8)
            for text, label in ((SPAM, 1), ("See you at noon.", 0))
        ],
    )
    assert (
        run("calibrate", table, "--out", out := tmp_path / "model", "--false-alarms", 0).returncode
        == 0
    )
    assert [it.flagged for it in figleaf.Scanner(model=out).scan_texts([SPAM, WALK])] == [
        True,
        False,
    ]
    one_class = run(
        "calibrate", write_table(tmp_path / "b.csv", [(WALK, 0)]), "--out", tmp_path / "b"
    )
    assert (
        one_class.returncode == 2
        and "one class" in one_class.stderr
        and not (tmp_path / "b").exists()
    )
