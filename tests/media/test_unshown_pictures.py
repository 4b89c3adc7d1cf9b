"""Pictures in an alpha channel, in trailers without a firm signature, in tags and in tracks."""

import base64
import random
from io import BytesIO

import av
import imagecodecs
import numpy as np
import pytest
from image_support import saved
from PIL import Image, ImageDraw
from support import CUP, FACE, FACES, add_video, film, mux_frames

import figleaf
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget
from figleaf.media.containers.registry import container_in
from figleaf.scanning.unpacking import item_named

MAIN, HIDDEN = Image.fromarray(CUP), Image.fromarray(FACE)
JPEG = saved(MAIN, "JPEG")


def names_in(data):
    container = container_in(Holder(BytesIO(data), ""))
    budget = ExpansionBudget(len(data), lambda _: None)
    return [it.name for it in container.members(budget)] if container else []


def flagged_member(scan, path):
    result = scan(path)
    assert result.flagged
    member = next(it for it in result.files if it.flagged and it.path != str(path))
    assert scan(item_named(member.path).opened().read()).flagged
    return member.path.rpartition("!/")[2]


@pytest.mark.parametrize(("backdrop", "grey"), [("white", 128), ("black", 128), ("black", 100)])
def test_a_picture_in_the_alpha_channel_is_judged(scan, tmp_path, backdrop, grey):
    image, shades = Image.new("L", HIDDEN.size, grey), np.asarray(HIDDEN.convert("L"))
    image.putalpha(Image.fromarray(255 - shades if backdrop == "white" else shades))
    image.save(path := tmp_path / "alpha.png")
    assert flagged_member(scan, path).startswith("on-")
    assert names_in(path.read_bytes()) == ["on-white.png", "on-black.png"]
    figleaf.redact(path, copy := tmp_path / "copy.png", policy=FACES)
    assert not Image.open(copy).has_transparency_data and scan(copy).flagged is False


@pytest.mark.parametrize("form", ["PNG", "GIF"])
def test_grey_dots_on_nothing_are_laid_over_white(form):
    dots = Image.fromarray(np.asarray(HIDDEN.convert("1")).astype(np.uint8)).convert("P")
    dots.putpalette([128, 128, 128, 0, 0, 0])
    assert "on-white.png" in names_in(saved(dots, form, transparency=1))


def test_a_cut_out_is_judged_once():
    mask = Image.new("L", (4 * MAIN.width, 4 * MAIN.height))
    ImageDraw.Draw(mask).ellipse((40, 40, 1200, 700), fill=255)
    image = Image.new("RGBA", MAIN.size)
    image.paste(MAIN, mask=mask.reduce(4).point(lambda it: 255 * (it > 0)))
    image.putalpha(mask.reduce(4))
    assert names_in(saved(image, "PNG")) == []


def bare_video(codec, form):
    with av.open(file := BytesIO(), "w", form) as container:
        frames = film((FACE, 0.25))
        mux_frames(container, add_video(container, frames, codec), frames)
    return file.getvalue()


TRAILERS = {
    "jxl": lambda: bytes(imagecodecs.jpegxl_encode(FACE, effort=1, usecontainer=False)),
    "qoi": lambda: bytes(imagecodecs.qoi_encode(FACE)),
    "ppm.pnm": lambda: saved(HIDDEN, "PPM"),
    "pgm.pnm": lambda: saved(HIDDEN.convert("L"), "PPM"),
    "plain.pnm": lambda: (
        b"P2\n# a comment\n320 192\n255\n"
        + b" ".join(b"%d" % it for it in HIDDEN.convert("L").tobytes())
    ),
    "h264": lambda: bare_video("libx264", "h264"),
    "hevc": lambda: bare_video("libx265", "hevc"),
}


@pytest.mark.parametrize("name", TRAILERS)
def test_an_appended_picture_is_found(scan, tmp_path, name):
    trailer, suffix = TRAILERS[name](), name.rpartition(".")[2]
    (path := tmp_path / "photo.jpg").write_bytes(JPEG + trailer)
    assert flagged_member(scan, path) == f"offset-{len(JPEG)}.{suffix}"
    png = saved(MAIN, "PNG")
    assert names_in(png + trailer) == [f"offset-{len(png)}.{suffix}"]
    assert names_in(JPEG + png + trailer)[1:] == [f"offset-{len(JPEG + png)}.{suffix}"]
    assert names_in(trailer) == []


@pytest.mark.parametrize(
    "opening", [b"\xff\n", b"\0\0\0\1\x67", b"\0\0\1\x40\1", b"qoif\0\0\0@\0\0\0@\3\0", b"P6\n1"]
)
def test_noise_after_a_signature_is_no_picture(opening):
    generator = random.Random(1)
    for _ in range(100):
        assert names_in(JPEG + opening + generator.randbytes(3000)) == []


def test_prose_after_a_pnm_header_is_no_picture():
    assert names_in(JPEG + b"P5 20 30 40 " + b"and so the table goes on. " * 99) == []


@pytest.mark.parametrize("tag", ["COVERART", "comment"])
def test_base64_in_an_ogg_tag_is_judged(scan, tmp_path, tag):
    picture = saved(HIDDEN, "PNG", compress_level=0)  # longer than a page
    with av.open(path := tmp_path / "song.ogg", "w") as container:
        stream = container.add_stream("libopus", 48_000, layout="mono")
        stream.metadata[tag] = base64.b64encode(picture).decode()
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 9600), np.int16), "s16", "mono")
        frame.sample_rate = 48_000
        container.mux(stream.encode(frame) + stream.encode())
    assert flagged_member(scan, path).endswith(".png")


def test_a_picture_in_a_data_track_is_judged(scan, tmp_path):
    with av.open(path := tmp_path / "broadcast.ts", "w") as container:
        frames = film((CUP, 1))
        video, track = add_video(container, frames), container.add_data_stream("bin_data")
        picture = saved(HIDDEN, "JPEG")
        for number, at in enumerate(range(0, len(picture), 1024)):
            packet = av.Packet(picture[at : at + 1024])
            packet.stream, packet.pts, packet.dts = track, number, number
            container.mux(packet)
        mux_frames(container, video, frames)
    assert flagged_member(scan, path) == "track-257.jpg"


def test_frames_that_no_track_lists_are_not_clean(scan, tmp_path):
    frames = film((CUP, 0.5))
    with av.open(path := tmp_path / "two.mp4", "w") as container:
        for stream in [add_video(container, frames) for _ in range(2)]:
            mux_frames(container, stream, frames)
    assert scan(path).flagged is False
    result = scan(b"free".join(path.read_bytes().rsplit(b"trak", 1)))
    assert result.flagged is None
    assert "coded video belong to no track" in result.reason
