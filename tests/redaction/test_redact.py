import io
import json
import os
import resource
import signal
import struct
import subprocess
import time
from fractions import Fraction

import av
import numpy as np
import pytest
from film_support import (
    SCENE,
    beep_time,
    cues_of,
    flash_time,
    frames_of,
    is_grey,
    sound_tracks,
    write_film,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import (
    COMMAND,
    CUP,
    EXAMPLES,
    FACE,
    FACES,
    PORTRAIT,
    add_video,
    face_between,
    film,
    mux_frames,
    run,
    write_video,
)
from text_support import WALK

import figleaf
from figleaf.media.write.edits import Cuts
from figleaf.timeline.segments import merge, without

MODES = ["frames", "boxes", "cut"]


@pytest.fixture(scope="module")
def every_frame():
    return figleaf.Scanner(FACES, fps="all").scan


@pytest.fixture
def redact(tmp_path, every_frame):
    """Also checks that a look at every frame of the copy finds nothing."""

    def redact(source, mode="frames", suffix=None, **options):
        before, out = source.read_bytes(), tmp_path / f"out-{mode}{suffix or source.suffix}"
        done = figleaf.redact(source, out, mode, policy=FACES, **options)
        copy = every_frame(out)
        assert (copy.flagged, copy.glimpses) == (False, []), copy.reason
        assert source.read_bytes() == before and not list(tmp_path.glob(".*"))
        return out, done

    return redact


def removed(done):
    return sum(span.end - span.start for span in done.cut)


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_every_track_is_kept_and_stays_in_step(tmp_path, redact, mode, suffix):
    sounds = [("aac", "stereo", "eng"), ("ac3", "5.1(side)", "fra")]
    cues = [(0.5, 1.5, WALK), (2.5, 3.5, "The second one is short."), (8, 9, WALK)]
    chapters = [(0, 6, "One"), (6, 10, "Two")]
    source = write_film(tmp_path / f"a{suffix}", SCENE, sounds=sounds, cues=cues, chapters=chapters)
    out, done = redact(source, mode)
    less = removed(done)
    assert (2.4 < less < 2.7) if mode == "cut" else (less == 0 and done.frames_obscured >= 48)
    assert flash_time(out) == pytest.approx(flash_time(source) - less, abs=0.01)
    for track in (0, 1):
        assert beep_time(out, track) == pytest.approx(beep_time(source, track) - less, abs=0.02)
    kept, whole = sound_tracks(out), sound_tracks(source)
    assert [it[:2] for it in kept] == [it[:2] for it in whole] and (mode == "cut" or kept == whole)
    assert len(cues_of(out)) == 3 - (mode == "cut")
    assert cues_of(out)[-1] == pytest.approx((8 - less, 9 - less, WALK), abs=0.03)
    with av.open(str(out)) as copy:
        second = copy.chapters()[1]
        assert second["metadata"]["title"] == "Two"
        assert float(second["start"] * second["time_base"]) == pytest.approx(6 - less, abs=0.03)


@pytest.mark.slow
def test_sound_does_not_drift_over_many_cuts(tmp_path, redact):
    shots = [(CUP, 1.75), (FACE, 0.5)] * 12 + [(CUP, 3)]
    source = write_film(tmp_path / "a.mkv", shots, rate=12, beep=28)
    out, done = redact(source, "cut")
    assert len(done.cut) == 12 and beep_time(out) == pytest.approx(flash_time(out), abs=0.03)
    assert np.diff([time for time, _ in frames_of(out)]) == pytest.approx(1 / 12, abs=0.002)


@pytest.mark.slow
@pytest.mark.parametrize("is_steady", [True, False])
def test_each_frame_keeps_its_time(tmp_path, redact, is_steady):
    times = [n / 12 + (not is_steady) * (n % 3) * 0.025 for n in range(120)]
    source = write_film(tmp_path / "a.mp4", SCENE, rate=12, times=times)
    out, _ = redact(source, "boxes")
    assert [it[0] for it in frames_of(out)] == pytest.approx([it[0] for it in frames_of(source)])


@pytest.mark.slow
def test_joined_recordings_stay_in_step(tmp_path, redact):
    source = write_film(tmp_path / "a.ts", [(CUP, 1), (FACE, 1), (CUP, 1)], beep=99)
    last = write_film(tmp_path / "b.ts", [(CUP, 3)], beep=2)
    source.write_bytes(source.read_bytes() * 2 + last.read_bytes())
    out, _ = redact(source, suffix=".mkv")
    with av.open(str(out)) as copy:
        loud = next(it.time for it in copy.decode(audio=0) if abs(it.to_ndarray()).max() > 0.2)
    assert loud == pytest.approx(flash_time(out), abs=0.05) and 7.9 < loud < 8.2


def test_frames_hides_a_scene_and_a_single_frame_and_leaves_the_rest(tmp_path, redact):
    source = write_video(
        tmp_path / "a.mp4", film((CUP, 1), (FACE, 1), (CUP, 2.04), (FACE, 0.04), (CUP, 2))
    )
    out, _ = redact(source)
    for (at, before), (_, after) in zip(frames_of(source), frames_of(out), strict=True):
        if 1 <= at < 2 or 4 <= at < 4.1:
            assert is_grey(after) and abs(np.diff(after.astype(int), axis=1)).mean() < 1.5
        elif at < 0.7 or 2.3 < at < 3.7 or at > 4.4:
            assert abs(after.astype(int) - before).mean() < 4


@pytest.mark.parametrize(("turns", "mirrored"), [(0, False), (1, False), (2, False), (3, True)])
def test_boxes_land_on_the_object_however_the_video_is_turned(
    tmp_path, redact, scan, turns, mirrored
):
    shown = np.hstack([FACE, CUP])[:, :512]
    stored = np.rot90(shown[:, ::-1] if mirrored else shown, -turns)
    source = write_video(
        tmp_path / "a.mp4",
        [stored] * 12,
        prepare=lambda it: it.set_display_rotation(90 * turns, hflip=mirrored),
    )
    out, done = redact(source, "boxes")
    assert done.frames_obscured == 12 and (scan(out).width, scan(out).height) == (512, 192)
    upright = np.rot90(frames_of(out)[5][1], turns)[:, :: -1 if mirrored else 1]
    x0, y0, x1, y1 = scan(source).segments[0].objects[0].box
    assert (
        is_grey(upright[y0:y1, x0:x1])
        and abs(upright[:, 330:].astype(int) - shown[:, 330:]).mean() < 6
    )


def test_colour_tags_depth_and_pixel_shape_are_kept(tmp_path):
    tags = {
        "color_primaries": 9,
        "color_trc": 16,
        "colorspace": 9,
        "color_range": 1,
        "pix_fmt": "yuv420p10le",
    }
    for suffix in (".mp4", ".mkv"):
        source = write_video(
            tmp_path / f"a{suffix}",
            film((FACE, 0.5)),
            codec="libx265",
            sample_aspect_ratio=Fraction(4, 3),
            **tags,
        )
        figleaf.redact(source, out := tmp_path / f"b{suffix}", policy=FACES)
        with av.open(str(out)) as copy:
            context = copy.streams.video[0].codec_context
            assert {name: getattr(context, name) for name in tags} == tags
            assert context.sample_aspect_ratio == Fraction(4, 3)


@pytest.mark.slow
def test_every_video_track_is_redacted_and_no_cover_survives(tmp_path, redact):
    cover = (EXAMPLES / "portrait.jpg").read_bytes()
    with av.open(str(source := tmp_path / "a.mkv"), "w") as container:
        films = [film((CUP, 2)), face_between(1, 2, 2)]
        streams = [add_video(container, frames) for frames in films]
        container.add_attachment("cover.jpg", "image/jpeg", cover)
        container.add_attachment("cover.ttf", "font/ttf", cover)
        container.add_attachment("real.ttf", "font/ttf", b"OTTO of a font")
        container.metadata.update({"title": "Kept", "METADATA_BLOCK_PICTURE": "AAAA"})
        for stream, frames in zip(streams, films, strict=True):
            mux_frames(container, stream, frames)
    out, _ = redact(source)
    assert not is_grey(frames_of(out, 0)[-1][1]) and is_grey(frames_of(out, 1)[-1][1])
    data = out.read_bytes()
    assert cover[1000:1100] not in data and b"PICTURE" not in data
    assert b"Kept" in data and b"OTTO of a font" in data


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".webm", ".avi", ".mov", ".ts", ".flv"])
def test_other_formats_can_be_written(tmp_path, redact, suffix):
    out, done = redact(write_video(tmp_path / "a.mp4", face_between(1, 2, 3)), "cut", suffix)
    assert figleaf.scan(out).duration == pytest.approx(3 - removed(done), abs=0.1)


def with_thumbnail(picture, path):
    picture.resize((80, 80)).save(thumbnail := io.BytesIO(), "JPEG")
    first = struct.pack("<H HHII I", 1, 0x112, 3, 1, 6, 26)  # turned, then the second directory
    second = struct.pack("<H HHII HHII I", 2, 0x201, 4, 1, 56, 0x202, 4, 1, thumbnail.tell(), 0)
    exif = b"Exif\0\0II*\0\x08\0\0\0" + first + second + thumbnail.getvalue()
    picture.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif, comment=b"about")
    path.write_bytes(path.read_bytes() + b"appended")
    return path


@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_an_image_keeps_its_pixels_and_nothing_else(tmp_path, redact, mode, suffix):
    out, _ = redact(with_thumbnail(PORTRAIT, tmp_path / "a.jpg"), mode, suffix)
    data, pixels = out.read_bytes(), np.asarray(Image.open(out))
    assert b"\xff\xd8\xff" not in data[1:] and b"about" not in data and b"appended" not in data
    is_same = abs(pixels[300:].astype(int) - np.asarray(PORTRAIT)[300:]).mean() < 8
    assert is_grey(pixels) if mode == "frames" else is_same


def test_pixels_under_transparency_do_not_come_along(tmp_path, redact):
    hidden = PORTRAIT.convert("RGBA")
    hidden.putalpha(0)
    hidden.save(source := tmp_path / "a.png")
    assert not np.asarray(Image.open(redact(source)[0])).any()


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_an_animation_keeps_its_timing(tmp_path, redact, every_frame, mode):
    first, *rest = (Image.fromarray(it) for it in face_between(1, 2, 3, rate=10))
    first.save(source := tmp_path / "a.gif", save_all=True, append_images=rest, duration=100)
    out, done = redact(source, mode)
    assert every_frame(out).duration == pytest.approx(3 - removed(done), abs=0.11)


def test_each_page_is_redacted(tmp_path, redact):
    Image.fromarray(CUP).save(source := tmp_path / "a.tif", save_all=True, append_images=[PORTRAIT])
    out, done = redact(source, "boxes")
    assert (Image.open(out).n_frames, done.frames_obscured) == (2, 1)


@pytest.mark.slow
def test_a_damaged_input_is_refused_unless_the_unread_part_may_go(tmp_path, every_frame):
    source, out = write_film(tmp_path / "a.mkv", SCENE), tmp_path / "b.mkv"
    data = source.read_bytes()
    middle = len(data) * 6 // 10
    source.write_bytes(data[:middle] + bytes(9000) + data[middle + 9000 :])
    refused = run("redact", source, out, "--policy", FACES)
    assert refused.returncode == 1 and "--drop-unread" in refused.stderr and not out.exists()
    done = json.loads(
        run("redact", source, out, "--policy", FACES, "--drop-unread", "--json").stdout
    )
    [lost], [cut] = every_frame(source).missing, done["cut"]
    assert (cut["start"], cut["end"]) == pytest.approx((lost.start, lost.end), abs=0.05)
    assert every_frame(out).flagged is False


@pytest.mark.slow
def test_no_file_is_replaced_unasked_and_the_input_never(tmp_path):
    (source := tmp_path / "a.jpg").write_bytes(before := (EXAMPLES / "portrait.jpg").read_bytes())
    (tmp_path / "link.jpg").symlink_to(source)
    os.link(source, tmp_path / "hard.jpg")
    (other := tmp_path / "other.jpg").write_bytes(b"mine")
    for arguments, cause in [
        *(
            ([tmp_path / name, "--overwrite"], "never replaced")
            for name in ("a.jpg", "link.jpg", "hard.jpg")
        ),
        ([other], "--overwrite"),
        ([tmp_path / "b.m3u8"], ".mkv"),
        ([tmp_path / "b.mp4"], ".png"),
        ([tmp_path / "b.jpg", "--mode", "cut"], "nothing to cut"),
        ([tmp_path / "absent/b.jpg"], "cannot write"),
    ]:
        done = run("redact", source, *arguments)
        assert done.returncode == 2 and cause in done.stderr
    assert (source.read_bytes(), other.read_bytes(), len(list(tmp_path.iterdir()))) == (
        before,
        b"mine",
        4,
    )
    assert "is a folder" in run("redact", tmp_path, tmp_path / "copies").stderr
    assert run("redact", source, other, "--overwrite").returncode == 0 and Image.open(other)


@pytest.mark.slow
def test_what_cannot_be_done_leaves_no_output(tmp_path):
    (out := tmp_path / "out").mkdir()
    all_face = write_video(tmp_path / "face.mp4", film((FACE, 1)))
    subtitled = write_film(tmp_path / "a.mkv", SCENE, cues=[(0, 1, WALK)])

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    for done, cause in [
        (run("redact", all_face, out / "a.mp4", "--mode", "cut", "--policy", FACES), "all of it"),
        (run("redact", subtitled, out / "a.mp4"), "subtitle track 0 (subrip); name the copy .mkv"),
        (run("redact", FACES, out / "a.mp4"), "only videos and images"),
        (run("redact", tmp_path / "absent.mp4", out / "a.mp4"), "No such file"),
        (
            run(
                "redact", EXAMPLES / "tour.mp4", out / "a.mp4", "--crf", 1, preexec_fn=fill_the_disk
            ),
            "cannot write",
        ),
    ]:
        assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr
    assert list(out.iterdir()) == []


@pytest.mark.realtime
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_redaction_leaves_no_half_of_a_film(tmp_path, stop):
    arguments = [
        "redact",
        EXAMPLES / "tour.mp4",
        tmp_path / "a.mp4",
        "--codec",
        "hevc",
        "--preset",
        "slow",
    ]
    process = subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.DEVNULL)
    while not any(tmp_path.iterdir()):
        time.sleep(0.01)
    time.sleep(0.2)
    process.send_signal(stop)
    assert process.wait(30) in (130, -signal.SIGKILL)
    assert [it.name[0] for it in tmp_path.iterdir()] == ["."] * (stop == signal.SIGKILL)


SPANS = st.lists(st.tuples(st.integers(0, 50), st.integers(1, 9))).map(
    lambda pairs: merge((a, a + b) for a, b in pairs)
)


@given(SPANS, SPANS)
def test_span_arithmetic_agrees_with_counting_seconds(spans, holes):
    def seconds(of):
        return {second for start, end in of for second in range(start, end)}

    assert seconds(without(spans, holes)) == seconds(spans) - seconds(holes)
    cuts = Cuts(holes)
    for second in range(62):
        assert cuts.removed(second) == sum(each < second for each in seconds(holes))
        assert cuts.holds(second) == (second in seconds(holes))
