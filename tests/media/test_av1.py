import zlib

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import face_between, write_video

from figleaf.media.reader import open_source
from figleaf.media.video.av1 import SpareFrames
from figleaf.scanning.visual.video import collect


@pytest.fixture(scope="module", params=["scm=0", "scm=1:film-grain=8", "enable-overlays=1"])
def video(request, tmp_path_factory):
    """Its key frames fall between sample times."""
    options = {"g": "67", "svtav1-params": request.param}
    path, frames = tmp_path_factory.mktemp("av1") / "a.mp4", face_between(2, 4, 6, rate=30)
    return write_video(path, frames, codec="libsvtav1", rate=30, options=options)


def packets_of(video):
    with av.open(video) as container:
        return [packet for packet in container.demux(video=0) if packet.size]


def test_the_spare_frames_are_those_that_dav1d_would_leave_out(video):
    with av.open(video) as container:
        container.streams.video[0].codec_context.skip_frame = "NONREF"
        referred_to = [frame.pts for frame in container.decode(video=0)]
    spares = SpareFrames()
    kept = [it.pts for it in packets_of(video) if spares.start_in(memoryview(it)) is None]
    assert kept == referred_to and len(kept) < 120


def test_each_sample_gets_the_very_frame_that_a_full_decode_gives(video):
    def checksum(frame):
        return zlib.crc32(frame.picture.render(frame.picture.whole, 1).tobytes())

    def frames_at(rate):
        with open_source(video.read_bytes(), lambda _: None) as contents:
            return list(zip(*collect(contents.tracks[0], rate, checksum, threads=2), strict=True))

    every, sampled = frames_at(np.inf), frames_at(12)
    assert len(every) == 180 and {every[number * 30 // 12] for number in range(72)} <= set(sampled)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.binary(max_size=40), max_size=4))
def test_any_bytes_give_a_place_inside_the_packet_or_none(video, packets):
    spares = SpareFrames()
    spares.start_in(memoryview(packets_of(video)[0]))
    for packet in packets:
        assert spares.start_in(memoryview(packet)) in (None, *range(len(packet)))
