import os
import random
import socket
import struct
import time
import zlib

import pytest
from PIL import Image
from support import EXAMPLES, FACES, PORTRAIT, by_name, face_between, run, write_video


@pytest.mark.parametrize(
    ("name", "content", "status", "reason"),
    [
        ("data.bin", bytes(range(32)) * 99, "skipped", "not a video, image or text"),
        ("archive.zip", b"PK\x03\x04" + bytes(99), "error", "damaged"),
        ("archive.7z", b"7z\xbc\xaf\x27\x1c" + bytes(99), "error", "damaged"),
        ("empty.log", b"", "skipped", "empty"),
        ("empty.mp4", b"", "error", "empty"),
        ("noise.MP4", random.Random(0).randbytes(9000), "error", "named .mp4"),
        ("headless", b"\0\0\0\x14ftypisom\0\0\0\0isom", "error", "damaged or unsupported video"),
        ("headless", b"\x89PNG\r\n\x1a\n", "error", "damaged or unsupported image"),
        ("library.dll", b"P6" + random.Random(1).randbytes(9000), "skipped error", ""),
        ("script.jpg", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "skipped error", ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_with_nothing_to_judge_is_never_clean(scan, tmp_path, name, content, status, reason):
    (tmp_path / name).write_bytes(content)
    result = scan(tmp_path / name)
    assert result.status in status and reason in result.reason
    assert (result.flagged, result.score) == (None, None)


def test_a_missing_file_is_an_error_and_a_pipe_is_never_opened(scan, tmp_path):
    assert "No such file" in scan(tmp_path / "gone.mp4").reason
    os.mkfifo(tmp_path / "pipe.mp4")
    assert scan(tmp_path / "pipe.mp4").status == "skipped"


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8", "list.ffconcat"])
def test_playlists_open_no_other_file_or_address(scan, tmp_path, name, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "secret.ts", face_between(0, 2, 2))
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        for text in (
            "ffconcat version 1.0\nfile secret.ts\n",
            hls.format("secret.ts"),
            hls.format(address),
        ):
            (tmp_path / name).write_text(text)
            result = scan(name)
            assert (result.flagged, result.coverage) == (None, None)
        with pytest.raises(BlockingIOError):
            server.accept()


def png_of_zeros(width, height):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    rows = zlib.compress(bytes(min(height * (width // 8 + 2), 1 << 26)), 1)
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def write_bombs(folder):
    (folder / "wide.png").write_bytes(png_of_zeros(16_000, 16_000))
    (folder / "vast.png").write_bytes(png_of_zeros(100_000, 100_000))
    dot = b",\0\0\0\0\1\0\1\0\0\2\2D\1\0"
    for name, side, frames in (("large.gif", 15_000, 2), ("long.gif", 8_000, 5_000)):
        screen = b"GIF89a" + struct.pack("<HH", side, side) + b"\x80\0\0" + bytes(6)
        (folder / name).write_bytes(screen + dot * frames + b";")
    (folder / "huge.y4m").write_bytes(
        b"YUV4MPEG2 W16000 H16000 F25:1 C420jpeg\nFRAME\n" + bytes(99)
    )
    return sorted(folder.iterdir())


def test_bombs_are_refused_without_being_decoded(scan, tmp_path):
    for bomb in write_bombs(tmp_path):
        began = time.process_time()
        result = scan(bomb)
        assert result.status == "error" and "limit" in result.reason, bomb
        assert time.process_time() - began < 1, bomb


def test_bombs_and_a_200_megapixel_photo_fit_in_two_gigabytes(tmp_path):
    resource = pytest.importorskip("resource")
    bombs = write_bombs(tmp_path)
    PORTRAIT.convert("L").resize((16_320, 12_240), Image.Resampling.NEAREST).save(
        tmp_path / "200.jpg"
    )
    done = run(
        "scan", tmp_path, EXAMPLES / "tour.mp4", "--json", "--policy", FACES,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
    )  # fmt: skip
    results = by_name(done.stdout)
    assert all("limit" in results[bomb.name]["reason"] for bomb in bombs)
    assert results["200.jpg"]["flagged"] and results["tour.mp4"]["flagged"]
