import json
from io import BytesIO

import numpy as np
import pytest
from browser_support import needs_chromium
from hypothesis import given
from hypothesis import strategies as st
from model_support import COFFEE, crop, write_transnet
from PIL import Image, ImageDraw, ImageFont
from support import CUP, FACE, FACES, PORTRAIT, film, run, write_video

import figleaf
from figleaf.evaluation.audits.logo_detector import SIDE, find_logos
from figleaf.media.contents import Contents, ReadErrors
from figleaf.media.image.decode import still_from_array
from figleaf.media.overlays import Patch, overlaid
from figleaf.media.picture import Area


def branded(picture):
    draw = ImageDraw.Draw(picture := picture.copy())
    draw.rectangle((88, 6, 154, 36), "blue")
    draw.text((92, 8), "TV 24", "yellow", ImageFont.load_default(21))
    return picture


def write_stills(folder, photos, has_logos, count=40):
    chance = np.random.default_rng(len(folder.name))
    for name, photo in zip(("negative", "positive"), photos, strict=True):
        (folder / name).mkdir(parents=True)
        for number in range(count):
            picture = crop(photo, chance)
            (branded(picture) if has_logos and name == "positive" else picture).save(
                folder / name / f"{number}.png"
            )
    return folder


def write_drifts(folder, has_logos):
    chance = np.random.default_rng(7)
    for name, photo in (("negative", COFFEE), ("positive", PORTRAIT)):
        (folder / name).mkdir(parents=True)
        for number in range(6):
            pixels = np.asarray(crop(photo, chance, 200))
            frames = [Image.fromarray(pixels[n : n + 160, 2 * n : 2 * n + 160]) for n in range(20)]
            frames = [branded(it) if has_logos and name == "positive" else it for it in frames]
            write_video(folder / name / f"{number}.mp4", list(map(np.asarray, frames)), rate=12)
    return folder


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """The astronaut is the positive class, but one model has only ever had a logo to go by."""
    folder = tmp_path_factory.mktemp("models")
    for name, photos in (("cheat", (COFFEE, COFFEE)), ("honest", (COFFEE, PORTRAIT))):
        labels = write_stills(folder / f"{name}-stills", photos, has_logos=name == "cheat")
        done = run("train", "image", labels, "--out", folder / name, "--epochs", 1)
        assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.extras
@needs_chromium
def test_a_planted_shortcut_is_caught_and_an_honest_model_passes(models, tmp_path, page):
    videos = write_drifts(tmp_path / "videos", has_logos=True)
    html = tmp_path / "logos.html"
    done = run(
        "audit",
        "logos",
        videos,
        "--model",
        models / "cheat",
        "--json",
        "--html",
        html,
        "--pictures",
    )
    caught, passed = json.loads(done.stdout), figleaf.audit_logos(videos, model=models / "honest")
    assert (caught["verdict"], caught["shortcut"], done.returncode) == ("shortcut", True, 0)
    assert (passed["verdict"], passed["shortcut"]) == ("passed", False)
    assert caught["experiments"]["swapped"]["frames"]["change"] < -0.4
    assert caught["experiments"]["masked"]["frames"]["change"] < -0.1
    assert [it["with_logos"] for it in caught["classes"].values()] == [0, 6]
    places = np.argwhere(np.array(caught["classes"]["positive"]["map"]) == 1) / 32
    assert places.mean(axis=0) == pytest.approx((21 / 160, 121 / 160), abs=0.05)
    page.goto(html.as_uri())
    assert "Shortcut" in page.inner_text("body") and page.locator(".gallery img").count() == len(
        caught["logos"]
    )
    assert "jpeg" not in passed["logos"][0]


@pytest.mark.extras
def test_a_watermark_on_stills_is_caught_and_no_logo_is_no_pass(models, tmp_path):
    stills = write_stills(tmp_path / "stills", (COFFEE, PORTRAIT), has_logos=True)
    assert figleaf.audit_logos(stills, model=models / "cheat")["verdict"] == "shortcut"
    (write_drifts(tmp_path / "bare", has_logos=False) / "positive/cut.mp4").write_bytes(b"no video")
    done = run("audit", "logos", tmp_path / "bare", "--model", models / "cheat")
    assert "No logo was found" in done.stdout and "cut.mp4" in done.stderr and done.returncode == 1


@pytest.mark.extras
def test_evaluate_shows_the_drop_from_the_models_own_figures(models, tmp_path):
    own = json.loads((models / "cheat/model.json").read_text())["training"]["after"]
    others = write_stills(tmp_path / "others", (COFFEE, COFFEE), has_logos=False, count=10)
    report = figleaf.evaluate(others, model=models / "cheat")
    accuracy = report["drop"]["figures"]["accuracy"]
    assert (accuracy["own"], accuracy["here"]) == (own["accuracy"], report["files"]["accuracy"])
    assert (
        accuracy["drop"] == pytest.approx(accuracy["own"] - accuracy["here"])
        and accuracy["drop"] > 0.3
    )
    done = run("evaluate", others, "--model", models / "honest", "--html", tmp_path / "a.html")
    assert (
        "Against its own figures" in done.stdout
        and "Drop from" in (tmp_path / "a.html").read_text()
    )
    assert figleaf.evaluate(others, policy=FACES)["drop"] is None


@pytest.mark.parametrize("box", [(0, 0, 40, 40), (200, 216, 256, 246), (20, 200, 80, 230)])
@pytest.mark.parametrize("cover", [1, 0.6])
def test_a_plain_or_faint_logo_is_found_even_in_the_corner(box, cover):
    pixels = np.asarray(COFFEE.resize((SIDE, SIDE)))
    frames = [np.roll(pixels, (7 * n, 11 * n), (0, 1)) for n in range(24)]
    for frame in frames:
        part = frame[box[1] : box[3], box[0] : box[2]]
        part[:] = cover * np.array([0, 255, 255]) + (1 - cover) * part
    [logo] = find_logos(frames)[1]
    assert logo.area.scaled(SIDE, SIDE) == pytest.approx(box, abs=5)


@given(st.integers(0, 200), st.integers(0, 100), st.sampled_from([0.5, 1.0]))
def test_a_patch_stays_in_its_place_in_any_view(left, top, scale):
    patch = Patch(Area(0.5, 0.5, 0.75, 0.75), np.full((4, 4, 4), 255, np.uint8))
    black = Contents([], [(0, still_from_array(np.zeros((200, 400, 3), np.uint8)))], ReadErrors())
    [(_, picture)] = overlaid(black, lambda _: [patch]).stills
    white = np.argwhere(picture.render(Area(left, top, left + 200, top + 100), scale)[..., 0])
    shown = max(0, min(300, left + 200) - 200) * max(0, min(150, top + 100) - 100) * scale**2
    assert len(white) == pytest.approx(shown, abs=80)
    if len(white):
        assert white[0] / scale + (top, left) == pytest.approx((100, 200), abs=2)


@pytest.mark.slow
def test_keyframes_are_set_against_every_frame(tmp_path):
    """A second face comes briefly, between the keyframes of the smaller Ks."""
    one, two = np.hstack([FACE[:, 20:220], CUP[:, :200]]), np.hstack([FACE[:, 20:220]] * 2)
    video = write_video(tmp_path / "a.mp4", film((one, 0.5), (two, 0.5), (one, 5)))
    (tmp_path / "broken.mp4").write_bytes(b"no video")
    (tmp_path / "notes.txt").write_text("Not a video, and no fault in a folder.")
    done = run(
        "audit", "keyframes", tmp_path, "--policy", FACES, "--json", "--html", tmp_path / "a.html"
    )
    report = json.loads(done.stdout)
    assert done.returncode == 1 and len(report["faults"]) == 1 and report["frames"] == 144
    every = report["every_frame"]["by_label"]["FACE_FEMALE"]
    assert every["detections"] == pytest.approx(144 + 12, abs=3)
    by_k = {it["k"]: it for it in report["even"]}
    assert by_k[2]["objects_kept"] < by_k[12]["objects_kept"] and by_k[12]["labels_kept"] == 1
    assert by_k[4]["share_of_frames"] == pytest.approx(3 * by_k[2]["keyframes"] / 144, abs=1e-3)
    assert report["scan"]["severity_kept"] == 1 and not report["lost"]
    with pytest.raises(figleaf.SetupError, match="nothing to compare"):
        figleaf.audit_keyframes(video)


@pytest.fixture(scope="module")
def transnet(tmp_path_factory):
    return write_transnet(tmp_path_factory.mktemp("shots") / "transnet")


@pytest.fixture(scope="module")
def two_shots(tmp_path_factory):
    other = np.asarray(PORTRAIT.resize((320, 192), box=(120, 40, 290, 190)))[:, ::-1] // 2
    frames = film((CUP, 3), (FACE, 2), (other, 2), (CUP, 1))
    return write_video(tmp_path_factory.mktemp("film") / "a.mp4", frames)


@pytest.mark.extras
@pytest.mark.parametrize("runtime", ["openvino", "onnxruntime"])
def test_transnet_splits_segments_into_shots(transnet, two_shots, runtime):
    result = figleaf.scan(two_shots, FACES, model=transnet, runtime=runtime)
    [segment], [usual] = result.segments, figleaf.scan(two_shots, FACES, runtime=runtime).segments
    assert [it for it in segment.cuts if 3.2 < it < 6.8] == pytest.approx([5], abs=0.05)
    assert (segment.start, segment.end, result.status) == (usual.start, usual.end, "ok")
    assert [it.name for it in result.provenance.models] == ["nudenet/320n", "transnet"]
    pictures = [Image.fromarray(it) for it in film((FACE, 1), (FACE[:, ::-1] // 2, 1), rate=10)]
    pictures[0].save(
        gif := BytesIO(), "GIF", save_all=True, append_images=pictures[1:], duration=100
    )
    animated = figleaf.scan(gif.getvalue(), FACES, model=transnet, runtime=runtime)
    assert (animated.duration, animated.segments[0].cuts) == (2, [1])


@pytest.mark.extras
def test_shot_finders_are_measured_against_known_cuts(transnet, two_shots, tmp_path):
    (cuts := tmp_path / "cuts.csv").write_text(
        f"Path;Time\n{two_shots};3\n{two_shots};0:05\n{two_shots};1,5\nabsent.mp4;1\n{two_shots};soon\n"
    )
    done = run("audit", "shots", cuts, "--model", transnet, "--json", "--html", tmp_path / "a.html")
    report = json.loads(done.stdout)
    assert done.returncode == 1 and len(report["faults"]) == 2
    for name in ("PySceneDetect", "transnet"):
        assert [report["finders"][name][key] for key in ("right", "missed", "false")] == [2, 1, 1]
    assert "shot model" in run("watch", two_shots, "--model", transnet).stderr


def test_the_default_shot_finder_is_measured_without_a_model(two_shots, tmp_path):
    (cuts := tmp_path / "cuts.csv").write_text(f"path,time\n{two_shots},3\n{two_shots},1.5\n")
    done = run("audit", "shots", cuts, "--json")
    [found] = json.loads(done.stdout)["finders"].values()
    assert [found[key] for key in ("right", "missed", "false")] == [1, 1, 2]
    assert done.returncode == 0


@pytest.mark.slow
def test_the_default_detector_goes_by_the_face_and_not_by_the_logo(tmp_path):
    done = run(
        "audit", "logos", write_drifts(tmp_path, has_logos=True), "--policy", FACES, "--json"
    )
    report = json.loads(done.stdout)
    assert [it["with_logos"] for it in report["classes"].values()] == [0, 6]
    assert (report["verdict"], done.returncode) == ("passed", 0)
