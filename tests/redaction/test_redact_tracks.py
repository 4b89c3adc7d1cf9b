"""What becomes of a film's sound, subtitles and shape, and the check of the copy."""

import hashlib
import re
from fractions import Fraction

import av
import numpy as np
import pytest
from film_support import RATE, beep_time, cues_of, flash_time, frames_of, is_grey, write_film
from PIL import Image
from support import CUP, FACE, FACES, PORTRAIT, add_video, film, mux_frames, run, write_video
from text_support import CAKE, GERMAN, WALK

import figleaf
from figleaf.media.picture import Area
from figleaf.media.write import encode, image
from figleaf.redaction import plan

SHORT = ((CUP, 1), (FACE, 1), (CUP, 2))
BLU_RAY = {"sounds": [("pcm_bluray", "stereo", "eng")], "muxing": {"mpegts_m2ts_mode": "1"}}


def short_film(path, **options):
    return write_film(path, SHORT, rate=12, beep=3, **options)


def samples_of(path):
    with av.open(str(path)) as container:
        packed = av.AudioResampler("dbl")
        frames = [it for frame in container.decode(audio=0) for it in packed.resample(frame)]
        return np.concatenate([it.to_ndarray()[0] for it in frames])


def shapes_of(path):
    """As FFmpeg's players take them: the container's aspect ratio wins."""
    with av.open(str(path)) as container:
        stream, shapes = container.streams.video[0], []
        declared = stream.sample_aspect_ratio if path.suffix == ".mp4" else None
        for frame in container.decode(stream):
            aspect = declared or stream.codec_context.sample_aspect_ratio or 1
            shapes.append((round(frame.width * aspect), frame.height))
    return shapes


def test_boxes_land_on_a_second_track_of_another_size(tmp_path, scan):
    large = np.asarray(Image.fromarray(np.hstack([FACE, CUP])).resize((1280, 384)))
    with av.open(str(source := tmp_path / "a.mkv"), "w") as container:
        films = [[CUP] * 6, [large] * 6]
        for stream, frames in [(add_video(container, it), it) for it in films]:
            mux_frames(container, stream, frames)
    figleaf.redact(source, out := tmp_path / "b.mkv", "boxes", policy=FACES)
    x0, y0, x1, y1 = scan(source).segments[0].objects[0].box
    for _, pixels in frames_of(out, 1):
        assert is_grey(pixels[y0:y1, x0:x1]) and not is_grey(pixels[:, 700:])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("suffix", "codec"),
    [(".mkv", None), (".mp4", None), (".mp4", "hevc"), (".webm", None), (".ts", None)],
)
def test_changes_of_size_and_aspect_ratio_are_kept(tmp_path, suffix, codec):
    small, wide = CUP[::2, ::2], Fraction(3, 2)
    parts = [
        write_video(tmp_path / f"{n}.ts", film((picture, 1)), sample_aspect_ratio=aspect)
        for n, (picture, aspect) in enumerate([(small, wide), (FACE, 1), (CUP, 1), (CUP, wide)])
    ]
    (source := tmp_path / "a.ts").write_bytes(b"".join(it.read_bytes() for it in parts))
    figleaf.redact(source, out := tmp_path / f"b{suffix}", "boxes", policy=FACES, codec=codec)
    expected = [(240, 96), (320, 192), (320, 192), (480, 192)]
    assert shapes_of(out)[12::24] == [pytest.approx(it, abs=2) for it in expected]
    assert figleaf.scan(out, FACES).flagged is False


def test_packets_shorter_than_a_millisecond_stay_in_step(tmp_path):
    with av.open(str(source := tmp_path / "a.mkv"), "w") as container:
        video = add_video(container, frames := film((CUP, 2)))
        sound = container.add_stream("pcm_s16le", RATE, layout="mono")
        mux_frames(container, video, frames)
        for start in range(0, 2 * RATE, 40):
            frame = av.AudioFrame.from_ndarray(np.ones((1, 40), "i2"), "s16", "mono")
            frame.sample_rate, frame.pts = RATE, start
            container.mux(sound.encode(frame))
    figleaf.redact(source, out := tmp_path / "b.mkv")
    with av.open(str(out)) as copy:
        assert copy.duration / av.time_base == pytest.approx(2, abs=0.01)
    assert len(samples_of(out)) == 2 * RATE


@pytest.mark.slow
@pytest.mark.parametrize(
    ("suffix", "codec"),
    [(".MTS", "pcm_bluray"), (".mkv", "flac"), (".mov", "alac"), (".avi", "pcm_s16le")],
)
def test_a_camcorders_sound_is_copied_or_converted_without_loss(tmp_path, suffix, codec):
    source = short_film(tmp_path / "a.m2ts", **BLU_RAY)
    done = figleaf.redact(source, out := tmp_path / f"b{suffix}", policy=FACES)
    with av.open(str(out)) as copy:
        assert [it.name for it in copy.streams.audio] == [codec] and not copy.streams.data
    assert np.array_equal(samples_of(out), samples_of(source))
    assert done.converted == [f"sound track 0 (pcm_bluray) to {codec}"] * (suffix != ".MTS")


def test_converted_sound_stays_in_step_across_a_cut(tmp_path):
    source = short_film(tmp_path / "a.m2ts", **BLU_RAY)
    figleaf.redact(source, out := tmp_path / "b.mp4", "cut", policy=FACES)
    assert beep_time(out) == pytest.approx(flash_time(out), abs=0.02) and flash_time(out) < 1.6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "suffix"),
    [
        ("a.m2ts", BLU_RAY, ".ts"),
        ("a.mkv", {}, ".webm"),
        ("a.mp4", {"cues": [(0, 1, WALK)]}, ".mkv"),
        ("a.mkv", {"cues": [(0, 1, WALK)]}, ".ts"),
    ],
)
def test_a_refusal_names_a_format_that_works(tmp_path, name, options, suffix):
    source = short_film(tmp_path / name, **options)
    with pytest.raises(figleaf.RedactionError, match="cannot hold its s") as refusal:
        figleaf.redact(source, tmp_path / f"b{suffix}")
    [advised] = re.findall(r"name the copy (\.\w+)", str(refusal.value))
    assert figleaf.redact(source, tmp_path / f"b{advised}").left_out == []


def test_a_rotation_is_never_lost(tmp_path):
    source = write_video(
        tmp_path / "a.mp4", [CUP] * 3, prepare=lambda it: it.set_display_rotation(90)
    )
    with pytest.raises(figleaf.RedactionError, match=r"rotation; name the copy \.mkv"):
        figleaf.redact(source, tmp_path / "b.ts")


@pytest.mark.parametrize("has_other_sound", [True, False])
def test_sound_without_a_decoder_is_left_out_by_name(tmp_path, has_other_sound):
    sounds = [("aac", "stereo", "eng")] * has_other_sound + [("alac", "stereo", "eng")]
    source = short_film(tmp_path / "a.mov", sounds=sounds)
    source.write_bytes(source.read_bytes().replace(b"alac", b"zzzz"))
    if not has_other_sound:
        with pytest.raises(figleaf.RedactionError, match=r"none of its sound.*--drop-unread"):
            figleaf.redact(source, tmp_path / "b.mov")
    done = figleaf.redact(source, out := tmp_path / "b.mov", drop_unread=not has_other_sound)
    assert done.left_out == [f"sound track {len(sounds) - 1} (no decoder)"]
    with av.open(str(out)) as copy:
        assert len(copy.streams.audio) == has_other_sound


def test_every_flagged_cue_goes_and_no_other(tmp_path, baking_model):
    cues = [(n / 500, 3, f"{CAKE} {n}") for n in range(1100)] + [(0, 1, WALK), (2, 3, WALK)]
    source = write_film(tmp_path / "a.mkv", [(CUP, 3)], rate=2, cues=cues)
    done = figleaf.redact(source, out := tmp_path / "b.mkv", model=baking_model)
    assert [text for *_, text in cues_of(out)] == [WALK, WALK] and done.cues_removed == 1100


@pytest.mark.parametrize(("suffix", "code"), [(".mkv", "cp1252"), (".mp4", "utf-16")])
def test_cues_in_another_encoding_are_judged(tmp_path, baking, baking_model, suffix, code):
    cues = [(n, n + 1, f"{text} At the café.".encode(code)) for n, text in enumerate([WALK, CAKE])]
    source = write_film(tmp_path / f"a{suffix}", [(CUP, 2)], rate=2, cues=cues)
    result = baking.scan(source)
    assert (result.status, [it.start_time for it in result.passages]) == ("ok", [1])
    figleaf.redact(source, out := tmp_path / f"b{suffix}", model=baking_model)
    assert [start for start, *_ in cues_of(out)] == [0]


@pytest.mark.parametrize("others", [0, 4])
def test_cues_that_cannot_be_judged_are_refused_or_dropped(tmp_path, others):
    texts = [WALK] * others + [f"{GERMAN} {GERMAN}"]
    cues = [(n / 2, n / 2 + 0.4, text) for n, text in enumerate(texts)]
    source, out = write_film(tmp_path / "a.mkv", [(CUP, 3)], rate=2, cues=cues), tmp_path / "b.mkv"
    with pytest.raises(figleaf.RedactionError, match=r"subtitle track 0.*--drop-unread"):
        figleaf.redact(source, out)
    done = figleaf.redact(source, out, drop_unread=True)
    assert GERMAN.encode() not in out.read_bytes() and "subtitle" in done.left_out[0]
    assert out.read_bytes().count(WALK.encode()) == others


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["frames", "boxes"])
def test_what_an_alert_set_holds_is_covered_throughout(tmp_path, mode):
    (disk := tmp_path / "disk").mkdir()
    PORTRAIT.save(photo := disk / "a.png")
    videos = [write_video(disk / "a.mp4", film((CUP, 1))), short_film(disk / "b.mp4")]
    hashes = [hashlib.md5(it.read_bytes()).hexdigest() for it in (photo, *videos)]
    (alerts := tmp_path / "alerts.txt").write_text("\n".join(hashes))
    case = tmp_path / "case.db"
    run("scan", disk, "--case", case, "--alert-hashes", alerts, "--policy", FACES)
    for video in videos:
        figleaf.redact(video, out := tmp_path / video.name, mode, case=case)
        assert all(is_grey(pixels) for _, pixels in frames_of(out))
    figleaf.redact(photo, out := tmp_path / "a.png", mode, case=case)
    assert is_grey(np.asarray(Image.open(out)))


def test_a_copy_whose_sound_is_out_of_step_is_not_kept(tmp_path):
    source = short_film(tmp_path / "a.mkv", sounds=[("ac3", "stereo", "eng")], sound_start=1)
    done = run("redact", source, tmp_path / "b.avi")  # which has no times for sound
    assert done.returncode == 1 and "out of step; a copy named .mkv" in done.stderr
    assert list(tmp_path.iterdir()) == [source]
    figleaf.redact(source, out := tmp_path / "b.mkv")
    assert beep_time(out) == pytest.approx(beep_time(source), abs=0.01)


@pytest.mark.slow
def test_a_copy_that_shows_what_was_to_be_hidden_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(encode, "_obscure", lambda *_: None)
    monkeypatch.setattr(image, "obscure", lambda *_: None)
    first, *rest = map(Image.fromarray, film(*SHORT, rate=5))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=200)
    PORTRAIT.save(tmp_path / "a.png")
    for source in (short_film(tmp_path / "a.mp4"), tmp_path / "a.gif", tmp_path / "a.png"):
        with pytest.raises(figleaf.RedactionError, match="shows what was to be hidden"):
            figleaf.redact(source, source.with_stem("b"), policy=FACES)
    assert len(list(tmp_path.iterdir())) == 3


def test_a_frame_whose_box_missed_goes_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(plan, "_area", lambda *_: Area(0.8, 0.8, 1, 1))
    figleaf.redact(short_film(tmp_path / "a.mp4"), out := tmp_path / "b.mp4", "boxes", policy=FACES)
    assert all(is_grey(pixels) for time, pixels in frames_of(out) if 1 <= time < 2)
    assert not is_grey(frames_of(out)[0][1])


def test_skip_lists_mute_flagged_dialogue_around_the_cuts(tmp_path, baking_model):
    cues = [(0, 1, WALK), (1.5, 3, CAKE), (6, 7.5, CAKE)]
    write_film(tmp_path / "a.mkv", [(CUP, 2), (FACE, 2), (CUP, 5)], rate=12, cues=cues)
    case = tmp_path / "case.db"
    run("scan", tmp_path / "a.mkv", "--case", case, "--policy", FACES, "--model", baking_model)
    assert run("export", case, "--format", "edl", "--pad", 0).returncode == 0
    entries = np.loadtxt(tmp_path / "a.edl")
    assert entries == pytest.approx(np.array([[1.5, 2, 1], [2, 4, 0], [6, 7.5, 1]]), abs=0.1)
    assert entries[0, 1] < entries[1, 0]
    assert run("export", case, "--format", "vtt").returncode == 0
    assert (tmp_path / "a.vtt").read_text().count("Dialogue to mute") == 2


@pytest.mark.parametrize("mode", ["frames", "cut"])
def test_a_last_slide_is_hidden_while_the_sound_runs(tmp_path, mode):
    source = write_film(tmp_path / "a.mp4", [(CUP, 4), (FACE, 4)], rate=Fraction(1, 4), beep=99)
    figleaf.redact(source, out := tmp_path / "b.mp4", mode, policy=FACES)
    copy = figleaf.scan(out, FACES)
    assert copy.flagged is False
    assert copy.duration == pytest.approx(3.75 if mode == "cut" else 8, abs=0.1)


def test_joined_recordings_can_become_an_mp4(tmp_path):
    source = short_film(tmp_path / "a.ts")
    source.write_bytes(source.read_bytes() * 3)
    assert figleaf.redact(source, tmp_path / "b.mp4").converted == []


def test_the_sound_of_a_trimmed_video_is_copied(tmp_path):
    source = short_film(tmp_path / "a.mp4", sound_start=-0.5)
    assert figleaf.redact(source, out := tmp_path / "b.mp4").converted == []
    assert beep_time(out) == pytest.approx(beep_time(source), abs=0.01)
