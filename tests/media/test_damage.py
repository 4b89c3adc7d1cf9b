import io
import os
import random

import numpy as np
import pytest
from PIL import Image
from support import (
    CUP,
    FACE,
    FACES,
    face_between,
    film,
    near,
    results_by_path,
    run,
    spans,
    write_video,
)

KINDS = {
    "h264.mp4": {"muxing": {"movflags": "faststart"}},
    "h264.mkv": {"muxing": {"cluster_time_limit": "1000"}},
    "h264.ts": {},
    "h264.flv": {},
    "hevc.mp4": {"codec": "libx265", "muxing": {"movflags": "faststart"}},
    "vp9.webm": {"codec": "libvpx-vp9", "muxing": {"cluster_time_limit": "1000"}},
    "mpeg4.avi": {"codec": "mpeg4"},
}


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """Ten seconds each, with a face from 8 s to 9 s."""
    folder, frames = tmp_path_factory.mktemp("whole"), face_between(8, 9, 10)
    return {
        name: write_video(folder / name, frames, **how).read_bytes() for name, how in KINDS.items()
    }


@pytest.mark.parametrize("name", KINDS)
def test_a_truncated_video_is_partial_and_says_what_is_missing(scanners, videos, name):
    for scanner in scanners.values():
        result = scanner.scan(videos[name][: len(videos[name]) // 2 + 1])
        assert (result.kind, result.status, result.flagged) == ("video", "partial", None)
        assert "cut short" in result.reason and 3 < result.missing[0].start < 6.5
        if name != "h264.ts":  # which declares no length
            assert result.missing[-1].end == pytest.approx(10, abs=0.2)


@pytest.mark.parametrize("name", KINDS)
def test_losing_only_the_last_few_bytes_is_noticed(scan, videos, name):
    assert [scan(videos[name][:end]).status for end in (None, -1, -150)] == [
        "ok",
        "partial",
        "partial",
    ]


@pytest.mark.parametrize("order", ["ab", "aba", "aaaaaaaaba"])
def test_a_track_that_begins_in_mid_file_is_never_passed_as_clean(scanners, tmp_path, order):
    other_ids = {"mpegts_start_pid": "777", "mpegts_pmt_start_pid": "999", "mpegts_service_id": "5"}
    parts = {
        "a": write_video(tmp_path / "a.ts", film((CUP, 12))).read_bytes(),
        "b": write_video(tmp_path / "b.ts", film((FACE, 2)), muxing=other_ids).read_bytes(),
    }
    assert scanners["quick"].scan(b"".join(parts[letter] for letter in order)).flagged is not False


@pytest.mark.slow
@pytest.mark.parametrize("fill", [b"\0", b"\xff"])
@pytest.mark.parametrize("name", KINDS)
def test_a_damaged_stretch_is_skipped_and_the_rest_is_read(scanners, videos, name, fill):
    data = videos[name]
    start, end = int(len(data) * 0.3), int(len(data) * 0.45)
    damaged = data[:start] + fill * (end - start) + data[end:]
    for effort in ("standard", "thorough"):
        result = scanners[effort].scan(damaged)
        assert (result.status, result.flagged) == ("partial", True)
        assert spans(result.segments) == near((8, 9))
        assert 1.5 < result.missing[0].start < 4 < result.missing[-1].end < 7.1
        assert result == scanners[effort].scan(damaged, threads=1)


def test_a_truncated_animation_is_partial(scan):
    first, *rest = map(Image.fromarray, film((CUP, 2), rate=10)[::2])
    for format in ("GIF", "PNG"):
        first.save(buffer := io.BytesIO(), format, save_all=True, append_images=rest, duration=100)
        result = scan(buffer.getvalue()[: buffer.tell() // 2])
        assert (result.kind, result.status, result.flagged) == ("video", "partial", None)
        assert result.missing


def originals(folder):
    small = [frame[::2, ::2] for frame in face_between(2, 4, 5, rate=6)]
    for name, how in KINDS.items():
        yield write_video(folder / name, small, rate=6, **how)
    face, cup = (Image.fromarray(np.ascontiguousarray(p[::2, ::2])) for p in (FACE, CUP))
    for suffix in ("jpg", "png", "webp", "avif", "bmp"):
        face.save(path := folder / f"still.{suffix}")
        yield path
    for suffix in ("gif", "png", "webp", "avif", "tiff", "mpo"):
        cup.save(
            path := folder / f"several.{suffix}", save_all=True, append_images=[face], duration=1000
        )
        yield path


@pytest.mark.slow
def test_mangled_files_each_get_one_result(tmp_path):
    """Set FIGLEAF_MANGLED_FILES for a longer run."""
    count = int(os.environ.get("FIGLEAF_MANGLED_FILES", "180"))
    sources = list(originals(tmp_path))
    (folder := tmp_path / "mangled").mkdir()
    for seed in range(count):
        chance, source = random.Random(seed), sources[seed % len(sources)]
        data, harm = bytearray(source.read_bytes()), chance.choice(["cut", "flipped"])
        if harm == "cut":
            del data[chance.randrange(len(data)) :]
        for _ in range(chance.choice([1, 5, 40]) if harm == "flipped" else 0):
            reach = chance.choice([min(600, len(data)), len(data)])  # headers deserve their share
            data[chance.randrange(reach)] ^= chance.randrange(1, 256)
        (folder / f"{seed}-{harm}-{source.name}").write_bytes(data)
    done = run("scan", folder, "--json", "--policy", FACES)
    results = results_by_path(done.stdout)
    assert (sum("!/" not in path for path in results), done.returncode) == (count, 1)
    assert "Traceback" not in done.stderr and "Warning" not in done.stderr
    for name, result in results.items():
        assert (result["status"] == "ok") == (result["reason"] is None), name
        assert not (result["reason"] or "").startswith(("cannot be judged", "the decoder")), (
            name,
            result["reason"],
        )
        if "-cut-" in name:
            assert result["flagged"] is not False, name
