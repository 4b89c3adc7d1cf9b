"""Closed captions inside the frames, and tracks that begin in mid-file."""

import pytest
from broadcast_support import (
    flv_tags,
    pop_on,
    rolled_up,
    with_late_track,
    write_captioned,
    write_flv,
    write_silence,
)
from hypothesis import given
from hypothesis import strategies as st
from review_support import reviewing, scan_into
from support import CUP, FACE, FACES, film, near, spans, write_video
from text_support import SPAM, WALK

import figleaf
from figleaf.media.video.captions import Captions

LATE = "a video track that begins in mid-file cannot be read"
SHOWN = (3.867, 4.933)  # as FFmpeg times the second caption


def cues(result):
    return [(it.start_time, it.end_time) for it in result.passages]


@pytest.fixture(scope="module")
def captioned(tmp_path_factory):
    path = tmp_path_factory.mktemp("captions") / "a.mp4"
    return write_captioned(path, pop_on(WALK) + pop_on(SPAM))


@pytest.mark.parametrize("effort", ["quick", "standard"])
def test_captions_are_judged_as_subtitles(scanners, captioned, effort):
    result = scanners[effort].scan(captioned)
    assert (result.status, result.flagged, cues(result)) == ("ok", True, near(SHOWN, within=0.01))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "codec"), [("a.ts", "libx265"), ("a.mpg", "mpeg2video")])
@pytest.mark.parametrize("kind", [0xFC, 0xFD])
def test_captions_that_roll_up_are_read_as_sentences(scan, tmp_path, name, codec, kind):
    harmless = scan(write_captioned(tmp_path / name, rolled_up(WALK), codec, kind))
    assert harmless.flagged is False
    result = scan(write_captioned(tmp_path / name, rolled_up(WALK) + rolled_up(SPAM), codec, kind))
    [passage] = result.passages
    assert (passage.start, passage.end) == (len(WALK) + 1, len(WALK) + 1 + len(SPAM))


def test_captions_that_are_not_judged_are_named(scan, captioned, tmp_path):
    digital = write_captioned(tmp_path / "a.ts", b"\x22\x41", kind=0xFE)
    assert "CEA-708 captions" in scan(digital).not_assessed
    untimed = write_captioned(tmp_path / "a.h264", pop_on(SPAM))
    assert "closed captions" in scan(untimed).not_assessed
    policy = figleaf.Policy.of(FACES).model_copy(update={"text": False})
    assert "subtitles" in figleaf.scan(captioned, policy, "quick").not_assessed


def test_captions_of_a_dvd_take_turns_between_the_fields():
    fields = zip(pop_on(WALK)[::2], pop_on(WALK)[1::2], strict=True)
    data = b"".join(b"\xff%c%c\xfe\x80\x80" % pair for pair in fields)
    captions = Captions("mpeg2video")
    for second, at in enumerate(range(0, len(data), 90)):
        group = b"\0\0\x01\xb2CC\x01\xf8\x9e" + data[at : at + 90] + b"\0\0\x01\0"
        captions.add(second, memoryview(group))
    assert [[it.text for it in spans] for spans in captions.channels()] == [[WALK]]


@given(st.lists(st.binary(max_size=40) | st.just(b"\x43\xff\xfc\x14\x2f\xfcab\xfd\x1c\x2d")))
def test_any_caption_data_gives_spans_in_order(bodies):
    captions = Captions("h264")
    for time, body in enumerate(bodies):
        captions.add(time, memoryview(b"\xb5\0\x31GA94\x03" + body))
    for channel in captions.channels():
        edges = [edge for it in channel for edge in (it.start, it.end)]
        assert edges == sorted(edges) and all(it.times[0] <= it.times[1] for it in channel)


@pytest.mark.slow
@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_a_copy_has_no_captions_and_says_so(captioned, tmp_path, codec):
    done = figleaf.redact(captioned, out := tmp_path / "a.mp4", policy=FACES, codec=codec)
    assert done.left_out == ["closed captions"] and b"GA94" not in out.read_bytes()


@pytest.mark.slow
def test_a_reviewer_is_shown_the_caption(captioned, tmp_path):
    with reviewing(scan_into(tmp_path / "case.db", captioned)) as server:
        [passage] = server.ask(f"{server.file('a.mp4')}/passages")
    assert (passage["text"], passage["before"]) == (SPAM, WALK)


@pytest.mark.slow
def test_a_watch_names_them(captioned):
    [connected] = (it for it in figleaf.watch(captioned, policy=FACES) if it.event == "connected")
    assert "closed captions" in connected.not_assessed


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".ts", ".mpg"])
def test_one_small_frame_of_a_late_track_is_noticed_but_late_sound_is_no_fault(
    scanners, tmp_path, suffix
):
    video = with_late_track(tmp_path / f"a{suffix}")
    sound = with_late_track(tmp_path / f"b{suffix}", late="sound")
    for effort in ("quick", "standard"):
        result = scanners[effort].scan(video)
        assert (result.status, result.reason, result.missing) == ("partial", LATE, [])
        assert scanners[effort].scan(sound).flagged is False


def test_an_flv_that_changes_its_codec_is_not_clean(scanners, tmp_path):
    first = flv_tags(write_video(tmp_path / "a.flv", film((CUP, 12))))
    second = flv_tags(write_video(tmp_path / "b.flv", film((FACE, 0.2)), codec="flv"), 12)
    result = scanners["quick"].scan(write_flv(tmp_path / "c.flv", first, second, flags=1))
    assert result.flagged is None and LATE in result.reason


@pytest.mark.slow
def test_an_flv_whose_pictures_begin_late_is_not_taken_for_sound(scan, tmp_path):
    face = write_video(tmp_path / "a.flv", film((FACE, 1)), codec="flv")

    def starting_at(start):
        sound = flv_tags(write_silence(tmp_path / "b.flv", start + 1))
        return scan(write_flv(tmp_path / "c.flv", sound, flv_tags(face, start)))

    assert spans(starting_at(100).segments) == near((100, 101))
    assert (starting_at(700).status, starting_at(700).reason) == ("error", LATE)
