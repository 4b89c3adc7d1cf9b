import json
from io import BytesIO

import numpy as np
import pytest
from browser_support import expect, needs_chromium
from container_support import FACE_JPEG, zipped
from model_support import RESNET, open_nsfw, renamed_detector, write_policy
from PIL import Image
from review_support import reviewing, scan_into
from support import CUP, EXAMPLES, FACE, FACES, FORMATS, PORTRAIT, face_between, run, write_video

import figleaf

HEAD = np.asarray(PORTRAIT.resize((150, 150), box=(110, 20, 290, 200)))


def is_inside(point, box):
    return box[0] <= point[0] <= box[2] and box[1] <= point[1] <= box[3]


def reddest(heat):
    return np.argwhere(heat >= 0.9 * heat.max()).mean(axis=0)[::-1]


def write_scene(path, *places, size=(640, 360), **saving):
    pixels = np.array(Image.fromarray(CUP).resize(size))
    for x, y in places:
        pixels[y : y + 150, x : x + 150] = HEAD
    Image.fromarray(pixels).save(path, **saving)
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("place", "size"),
    [
        ((20, 30), (640, 360)),
        ((470, 190), (640, 360)),
        ((150, 420), (360, 640)),
        ((1500, 60), (1900, 300)),
    ],
)
def test_the_peak_lies_on_the_object_and_the_picture_is_hottest_there(tmp_path, place, size):
    scene = write_scene(tmp_path / "a.png", place, size=size)
    done = run("explain", scene, "--policy", FACES, "--out", tmp_path / "why.png", "--json")
    found, [seen] = json.loads(done.stdout), figleaf.scan(scene, FACES).objects
    assert is_inside(found["peak"], seen.box) and is_inside(
        found["peak"], (*place, *np.add(place, 150))
    )
    assert (found["label"], found["score"], tuple(found["box"])) == (
        seen.label,
        seen.score,
        seen.box,
    )
    assert found["covered_score"] < found["threshold"] == 0.4
    picture = Image.open(tmp_path / "why.png")
    heat = np.subtract(*np.asarray(picture, int).transpose(2, 0, 1)[[0, 2]])
    assert picture.size == size and is_inside(reddest(heat), seen.box)


@pytest.mark.slow
def test_the_picture_is_blurred_unless_a_sharp_one_is_asked_for(tmp_path):
    scene = write_scene(tmp_path / "a.png", (20, 30))

    def edges(name, *options):
        if options:
            run("explain", scene, "--policy", FACES, "--out", tmp_path / name, *options)
        else:
            figleaf.explain(scene, tmp_path / name, policy=FACES)
        levels = np.asarray(Image.open(tmp_path / name).convert("L"), int)
        return np.mean(np.abs(np.diff(levels)) > 10)

    blurred = edges("python.png")
    assert blurred == edges("plain.png", "--json") == edges("blur.png", "--blur") < 0.002
    assert edges("sharp.png", "--no-blur") > 0.03


@pytest.mark.slow
def test_a_second_object_does_not_hide_the_first(tmp_path):
    found = figleaf.explain(write_scene(tmp_path / "a.png", (20, 30), (470, 190)), policy=FACES)
    assert is_inside(found["peak"], found["box"]) and found["covered_score"] < 0.4


@pytest.mark.slow
def test_the_peak_is_in_the_picture_as_displayed(tmp_path):
    upright = write_scene(tmp_path / "a.png", (470, 20))
    (exif := Image.Exif())[0x0112] = 6
    Image.open(upright).rotate(90, expand=True).save(tmp_path / "b.png", exif=exif)
    first, second = (figleaf.explain(tmp_path / name, policy=FACES) for name in ("a.png", "b.png"))
    assert first["peak"] == second["peak"]


@pytest.mark.slow
def test_a_video_is_explained_at_its_worst_finding_or_at_a_time(tmp_path):
    video = write_video(tmp_path / "a.mp4", face_between(2, 4, 6))
    worst, early = (figleaf.explain(video, policy=FACES, time=time) for time in (None, 0.5))
    assert (
        2 <= worst["time"] < 4 and worst["score"] > 0.6 and is_inside(worst["peak"], worst["box"])
    )
    assert early["time"] == 0.5 and early["score"] < 0.2
    assert figleaf.explain(video, label="face_female", time=3)["score"] > 0.6
    assert figleaf.explain(video)["score"] < 0.4


@pytest.mark.extras
def test_other_kinds_of_model_are_explained(tmp_path):
    pixels = np.full((300, 300, 3), 200, np.uint8)
    pixels[150:, :200] = Image.open(EXAMPLES / "coffee.jpg").resize((200, 150))
    Image.fromarray(pixels).save(tmp_path / "cup.png")
    found = figleaf.explain(tmp_path / "cup.png", model=RESNET, label="espresso")
    assert is_inside(found["peak"], (0, 150, 200, 300)) and found["box"] is None
    scene = write_scene(tmp_path / "a.png", (470, 190))
    found = figleaf.explain(scene, model=renamed_detector(tmp_path / "d.onnx"), label="astronaut")
    assert found["source"] == "d" and is_inside(found["peak"], (470, 190, 620, 340))
    assert figleaf.explain(scene, model=open_nsfw(tmp_path / "nsfw"))["label"] == "NSFW"


@pytest.mark.parametrize("kind", ["temporal", "motion"])
def test_models_of_movement_need_a_video(kind):
    model = FORMATS / "visual_models_format_1" / kind
    found = figleaf.explain(EXAMPLES / "tour.mp4", model=model, time=4)
    assert found["time"] == 4 and 0 <= found["score"] <= 1 and found["patches"] > 20
    with pytest.raises(figleaf.SetupError, match="still image"):
        figleaf.explain(EXAMPLES / "portrait.jpg", model=model)


@pytest.mark.slow
def test_wrong_calls_are_named_and_change_nothing(tmp_path):
    photo, video = write_scene(tmp_path / "a.png"), EXAMPLES / "tour.mp4"
    before = photo.read_bytes()
    (tmp_path / "note.txt").write_text("See you at noon by the old gate.")
    (tmp_path / "cut.mp4").write_bytes(video.read_bytes()[:200])
    for status, cause, *arguments in (
        (2, "the input itself", photo, "--out", photo, "--overwrite"),
        (2, "--overwrite", video, "--out", photo),
        (2, "must end in", photo, "--out", tmp_path / "a.html"),
        (2, "no such folder", photo, "--out", tmp_path / "absent/a.png"),
        (2, "no frame at 60 s", video, "--time", "1:00"),
        (2, "--time", video, "--time", "soon"),
        (2, "no such picture", photo, "--page", 1),
        (2, "no such track", video, "--time", 1, "--track", 1),
        (2, "unknown label", photo, "--label", "nose"),
        (2, "passages", tmp_path / "note.txt"),
        (1, "No such file", tmp_path / "absent.jpg"),
        (1, "cut.mp4", tmp_path / "cut.mp4"),
    ):
        done = run("explain", *arguments)
        assert (done.returncode, done.stdout) == (status, "") and cause in done.stderr, done.stderr
    assert photo.read_bytes() == before and len(list(tmp_path.iterdir())) == 3


@pytest.mark.slow
def test_a_damaged_picture_is_explained_and_named_as_damaged(tmp_path):
    (tmp_path / "cut.jpg").write_bytes((EXAMPLES / "portrait.jpg").read_bytes()[:-4000])
    done = run("explain", tmp_path / "cut.jpg", "--policy", FACES)
    assert done.returncode == 1 and "FACE_FEMALE" in done.stdout and "damaged" in done.stderr


def test_a_file_inside_an_archive_is_explained(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped({"face.jpg": FACE_JPEG}))
    assert figleaf.explain(f"{tmp_path}/a.zip!/face.jpg", policy=FACES)["score"] > 0.6


@needs_chromium
def test_the_review_page_shows_why_without_revealing(page, server):
    page.goto(server.address)
    page.locator("#queue li", has_text="two.mkv").click()
    expect(page.locator("#boxes .box")).to_be_visible()
    with page.expect_response(lambda it: "why=true" in it.url) as asked:
        page.keyboard.press("w")
    expect(page.locator("[data-expose=why]")).to_have_attribute("aria-pressed", "true")
    path = "/api/" + asked.value.url.partition("/api/")[2]
    blurred, sharp = (
        np.asarray(Image.open(BytesIO(server.request(it).data)), int)
        for it in (path, path.replace("sharp=false", "sharp=true"))
    )
    [seen] = figleaf.scan(FACE, FACES).objects
    heat = blurred[..., 0] - blurred[..., 2]
    assert is_inside(reddest(heat), seen.box)
    assert abs(np.diff(blurred, axis=1)).mean() < abs(np.diff(sharp, axis=1)).mean() / 2


@pytest.mark.slow
def test_the_review_uses_the_very_model_that_judged(tmp_path):
    (folder := tmp_path / "in").mkdir()
    write_scene(folder / "a.png", (20, 30))
    model, policy = (
        renamed_detector(tmp_path / "d.onnx"),
        write_policy(tmp_path / "p.toml", astronaut=2),
    )
    case = scan_into(tmp_path / "case.db", folder, "--model", model, policy=policy)

    def why(*options):
        with reviewing(case, *options) as server:
            return server.request(f"/api/{server.file('a.png')}/picture?why=true")

    assert why().status == 200
    (tmp_path / "moved").mkdir()
    moved = model.rename(tmp_path / "moved/d.onnx")
    assert b"its model d is not here" in why().data and why("--model", moved).status == 200
