"""Recordings as broadcasts make them: captions inside the frames, and tracks that begin late."""

import av
import numpy as np
from support import CUP, FACE, add_video, film, write_video

RATE = 30
LOAD, SHOW, ERASE, ROLL_UP, NEW_LINE = (bytes([0x14, it]) for it in (0x20, 0x2F, 0x2C, 0x25, 0x2D))
_ROWS = (b"\x13\x50", b"\x13\x70", b"\x14\x50", b"\x14\x70")


def _rows(text):
    words, rows = text.split(), [""]
    for word in words:
        if len(rows[-1]) + len(word) > 30:
            rows.append("")
        rows[-1] += f" {word}" if rows[-1] else word
    return [row.encode() + bytes(len(row) % 2) for row in rows]


def pop_on(text):
    """CEA-608's bytes, which show it for a second. Commands are sent twice."""
    rows = b"".join(2 * place + row for place, row in zip(_ROWS, _rows(text), strict=False))
    return 2 * LOAD + rows + 2 * SHOW + bytes(2 * RATE) + 2 * ERASE


def rolled_up(text):
    return b"".join(2 * ROLL_UP + 2 * NEW_LINE + 2 * _ROWS[-1] + row for row in _rows(text))


def write_captioned(path, data, codec="libx264", kind=0xFC):
    """One pair of bytes a frame. `kind` is 0xFD for the second field."""
    data = data + bytes(20)
    data = bytes(it | (0x80 * (1 - it.bit_count() % 2)) for it in data)
    frames = film((CUP, len(data) / 2 / RATE), rate=RATE)
    bare = write_video(path.with_name("bare.ts"), frames, codec=codec, rate=RATE, max_b_frames=2)
    with av.open(str(bare)) as source, av.open(str(path), "w") as out:
        stream = out.add_stream_from_template(original := source.streams.video[0])
        for packet in (it for it in source.demux() if it.size):
            number = round((packet.pts - original.start_time) * packet.time_base * RATE)
            pair = data[2 * number : 2 * number + 2]
            body = b"GA94\x03\x42\xff" + bytes([kind]) + pair + b"\xfa\0\0\xff"
            copy = av.Packet(_inserted(bytes(packet), body, codec))
            copy.pts, copy.dts, copy.time_base = packet.pts, packet.dts, packet.time_base
            copy.stream, copy.is_keyframe = stream, packet.is_keyframe
            copy.duration = packet.duration
            out.mux(copy)
    return path


def _inserted(frame, body, codec):
    """Just before the first slice."""
    if codec == "mpeg2video":
        unit, is_slice = b"\xb2" + body, lambda kind: kind == 1
    else:
        unit = bytes([4, len(body) + 3]) + b"\xb5\0\x31" + body + b"\x80"
        is_h264 = codec == "libx264"
        unit = (b"\x06" if is_h264 else b"\x4e\x01") + unit
        is_slice = (lambda kind: kind & 31 in (1, 5)) if is_h264 else (lambda kind: kind < 64)
    units = frame.split(b"\0\0\1")
    units.insert(next(n for n, it in enumerate(units) if n and is_slice(it[0])), unit)
    return b"\0\0\1".join(units)


def with_late_track(path, seconds=12, late="video"):
    """A transport or program stream whose second track is announced only when it begins."""
    form = {".ts": "mpegts", ".mpg": "vob"}[path.suffix]
    noise = np.random.default_rng(0).integers(0, 60, (8, *CUP.shape), np.uint8)
    frames = [CUP // 2 + noise[n % 8] for n in range(25 * 2 * seconds)]
    with av.open(str(path), "w", form) as out:
        main = add_video(out, frames, "mpeg2video", 25, bit_rate=6_000_000)  # past the 5 MB probed
        small = [FACE[::4, ::4]]
        other = (
            add_video(out, small, "mpeg2video", 25) if late == "video" else out.add_stream("ac3")
        )
        for number, pixels in enumerate(frames):
            out.mux(main.encode(_frame(pixels, number)))
            if number == 25 * seconds:
                out.mux([*other.encode(_frame(small[0], number, late)), *other.encode()])
        out.mux(main.encode())
    if form == "mpegts":
        path.write_bytes(_unannounced(path.read_bytes()))
    return path


def _frame(pixels, number, kind="video"):
    if kind == "video":
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
        frame.pts = number
        return frame
    sound = av.AudioFrame.from_ndarray(np.zeros((2, 4608), "f4"), "fltp", "stereo")
    sound.sample_rate, sound.pts = 48_000, number * 48_000 // 25
    return sound


def _unannounced(data):
    """Only the programme's last table before PID 0x101 lists it, since FFmpeg reads the end too."""
    packets = [data[at : at + 188] for at in range(0, len(data), 188)]
    first = next(n for n, it in enumerate(packets) if it[1:3] == b"\x41\x01")
    tables = [n for n, it in enumerate(packets) if it[1:3] == b"\x50\x00"]
    tables.remove(max(n for n in tables if n < first))
    table = b"\x02\xb0\x12\0\x01\xc3\0\0\xe1\0\xf0\0\x02\xe1\0\xf0\0"
    for number in tables:
        packets[number] = (packets[number][:5] + table + _crc(table)).ljust(188, b"\xff")
    return b"".join(packets)


def _crc(data):
    value = 0xFFFFFFFF
    for byte in data:
        value ^= byte << 24
        for _ in range(8):
            value = (value << 1 ^ 0x104C11DB7 * (value >> 31)) & 0xFFFFFFFF
    return value.to_bytes(4)


def flv_tags(path, shift=0.0):
    """Those of its sound and pictures, each with its time."""
    data, at = path.read_bytes(), 13
    while at < len(data):
        tag = data[at : at + 15 + int.from_bytes(data[at + 1 : at + 4])]
        time = int.from_bytes(tag[4:7]) + round(1000 * shift)
        if tag[0] != 18:
            yield time, tag[:4] + time.to_bytes(3) + tag[7:]
        at += len(tag)


def write_flv(path, *tracks, flags=5):
    tags = sorted((it for track in tracks for it in track), key=lambda it: it[0])
    path.write_bytes(b"FLV\x01%c\0\0\0\x09\0\0\0\0" % flags + b"".join(tag for _, tag in tags))
    return path


def write_silence(path, seconds):
    with av.open(str(path), "w") as out:
        stream = out.add_stream("aac", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), "f4"), "fltp", "mono")
        sound.sample_rate, sound.pts = 8000, 0
        out.mux([*stream.encode(sound), *stream.encode()])
    return path
