"""The commands on a photo or a film that holds other files besides its own pictures."""

import csv
import io
import json
from pathlib import Path

import av
import numpy as np
import pytest
from container_support import CUP_JPEG, FACE_JPEG, zipped
from film_support import is_grey
from PIL import Image
from review_support import reviewing, scan_into
from support import CUP, FACES, add_video, face_between, film, mux_frames, run, write_video

import figleaf

HIDDEN = zipped({"hidden.jpg": FACE_JPEG}, 0)
TELLTALE = FACE_JPEG[2000:2100]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Only the member of cup.jpg and of calm.mkv is flagged. Its case lies beside it."""
    (folder := tmp_path_factory.mktemp("members") / "files").mkdir()
    (folder / "cup.jpg").write_bytes(CUP_JPEG + HIDDEN)
    (folder / "face.jpg").write_bytes(FACE_JPEG + b"\0" + HIDDEN)
    for name, frames in (("calm.mkv", film((CUP, 1))), ("scene.mkv", face_between(1, 2, 2))):
        path = write_video(folder / name, frames)
        path.write_bytes(path.read_bytes() + HIDDEN)
    scan_into(folder.with_name("case.db"), folder)
    return folder


def pixels(source):
    return np.asarray(Image.open(source).convert("RGB"), float)


@pytest.mark.parametrize("has_case", [False, True])
def test_a_copy_keeps_a_harmless_picture_and_names_what_it_drops(folder, tmp_path, has_case):
    options = {"case": folder.with_name("case.db")} if has_case else {"policy": FACES}
    done = figleaf.redact(folder / "cup.jpg", out := tmp_path / "a.jpg", **options)
    assert (done.frames_obscured, done.left_out) == (0, ["the files inside it (hidden.jpg)"])
    assert TELLTALE not in out.read_bytes()
    assert abs(pixels(out) - pixels(folder / "cup.jpg")).mean() < 3


def test_a_copy_takes_no_file_along_in_a_colour_profile(tmp_path):
    Image.fromarray(CUP).save(source := tmp_path / "a.png", icc_profile=bytes(200) + HIDDEN)
    figleaf.redact(source, out := tmp_path / "b.jpg", policy=FACES)
    assert TELLTALE not in out.read_bytes()


@pytest.mark.slow
def test_a_copy_takes_no_file_along_in_a_font(tmp_path):
    with av.open(str(source := tmp_path / "a.mkv"), "w") as container:
        stream = add_video(container, frames := film((CUP, 0.5)))
        container.add_attachment("a.otf", "font/otf", b"OTTO" + bytes(200) + HIDDEN)
        container.add_attachment("b.otf", "font/otf", b"OTTO of a font")
        mux_frames(container, stream, frames)
    done = figleaf.redact(source, out := tmp_path / "b.mkv", policy=FACES)
    assert TELLTALE not in out.read_bytes() and b"OTTO of a font" in out.read_bytes()
    assert "attachment track" in done.left_out and "b.otf" not in str(done.left_out)


@pytest.mark.slow
def test_a_decision_about_the_holder_is_obeyed_whatever_its_member_shows(folder, tmp_path):
    (case := tmp_path / "case.db").write_bytes(folder.with_name("case.db").read_bytes())
    with reviewing(case) as server:
        subjects = {Path(it["path"]).name: it["subject"] for it in server.ask("queue")}
        for name, verdict in (("face.jpg", "rejected"), ("cup.jpg", "confirmed")):
            server.ask(f"files/{subjects[name]}/decision", {"verdict": verdict})
        shown = server.request(f"/api/files/{subjects['cup.jpg']}/picture?sharp=1&colour=1").data
        assert server.request(f"/api/files/{subjects['cup.jpg']}/picture?why=1").status == 200
    assert abs(pixels(io.BytesIO(shown)).mean() - pixels(folder / "cup.jpg").mean()) < 2
    assert not figleaf.redact(folder / "face.jpg", tmp_path / "a.jpg", case=case).frames_obscured
    figleaf.redact(folder / "cup.jpg", tmp_path / "b.jpg", case=case)
    assert is_grey(pixels(tmp_path / "b.jpg"))


@pytest.mark.slow
def test_explain_says_which_files_it_leaves_out(folder):
    own = run("explain", folder / "cup.jpg", "--policy", FACES, "--json")
    assert json.loads(own.stdout)["score"] < 0.2 and "(hidden.jpg)" in own.stderr
    member = figleaf.explain(f"{folder}/cup.jpg!/hidden.jpg", policy=FACES)
    assert member["score"] > 0.5 and member["holds"] is None


def test_a_skip_list_is_incomplete_while_a_member_is_flagged(folder, tmp_path):
    done = run("export", folder.with_name("case.db"), "--format", "edl", "--out", tmp_path)
    assert done.returncode == 1 and [it.name for it in tmp_path.iterdir()] == ["scene.edl"]
    for start, name in (("Incomplete", "scene.mkv"), ("None", "calm.mkv")):
        assert f"{start} for {folder / name}: it holds {folder / name}!/hidden.jpg" in done.stderr


@pytest.mark.slow
def test_labels_and_evaluation_are_of_each_files_own_pictures(folder, tmp_path):
    options = ("--format", "labels", "--unreviewed", "--kind", "image")
    run("export", folder.with_name("case.db"), *options, "--out", labels := tmp_path / "a.csv")
    rows = csv.DictReader(labels.read_text().splitlines())
    expected = {"cup.jpg": "0", "face.jpg": "1", "hidden.jpg": "1"}
    assert {Path(it["path"]).name: it["label"] for it in rows} == expected
    assert figleaf.evaluate(labels, policy=FACES)["files"]["accuracy"] == 1
