"""The parts of video and sound files that a player does not show."""

import base64
import io
import random
import struct
import zlib
from fractions import Fraction

import av
import numpy as np
import pytest
from container_support import CUP_JPEG, FACE_JPEG, PROSE, marked_encrypted, zipped
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import CUP, FACE, FACES, add_video, film, mux_frames

import figleaf
from figleaf.media.carving import bmff, videos
from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget
from figleaf.media.containers.registry import container_in
from figleaf.media.errors import Unreadable
from figleaf.media.video.id3 import pictures as tag_pictures
from figleaf.scanning.unpacking import item_named

RATE = 8
FONT = b"\0\1\0\0" + random.Random(1).randbytes(4000)


def video(*shots, form="mp4", attached=(), muxing=None, **encoding):
    frames = film(*shots, rate=RATE)
    with av.open(out := io.BytesIO(), "w", form, container_options=muxing or {}) as container:
        stream = add_video(container, frames, rate=RATE, **encoding)
        for each in attached:
            container.add_attachment(*each)
        mux_frames(container, stream, frames)
    return out.getvalue()


def sound(form, codec, tags=None, covers=()):
    with av.open(out := io.BytesIO(), "w", form) as container:
        track = container.add_stream(codec, 48_000, layout="mono")
        track.bit_rate = 64_000
        container.metadata.update(tags or {})
        packets = [av.Packet(it) for it in covers]
        for packet in packets:
            packet.stream = container.add_stream("mjpeg", width=8, height=8, pix_fmt="yuvj420p")
            packet.stream.disposition = av.stream.Disposition.attached_pic
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 24_000), "f4"), "fltp", "mono")
        frame.sample_rate, frame.pts, frame.time_base = 48_000, 0, Fraction(1, 48_000)
        container.mux([*packets, *track.encode(frame), *track.encode()])
    return out.getvalue()


def box(kind, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)


def with_box(data, path, body):
    """In a file whose `moov` comes last."""
    parents = [bmff.Box(b"", 0, 0, len(data))]
    for kind in path:
        parents.append(bmff.child(lambda at, size: data[at : at + size], parents[-1], kind))
    old = parents[-1]
    changed = bytearray(data[: old.body] + body + data[old.end :])
    for it in parents[1:]:
        changed[it.start : it.start + 4] = (it.end - it.start + len(changed) - len(data)).to_bytes(
            4
        )
    return bytes(changed)


def edited(data, *edits):
    """Each edit is a start and a length in seconds. A start of None is a pause."""
    scale, origin = 16384, struct.unpack_from(">i", data, data.rindex(b"elst") + 16)[0]
    rows = (
        struct.pack(
            ">IiI", round(length * 1000), -1 if at is None else origin + round(at * scale), 1 << 16
        )
        for at, length in edits
    )
    body = struct.pack(">4xI", len(edits)) + b"".join(rows)
    return with_box(data, (b"moov", b"trak", b"edts", b"elst"), body)


def members(data):
    holder = Holder(io.BytesIO(data), "")
    container = container_in(holder)
    return list(container.members(ExpansionBudget(len(data), lambda _: None))) if container else []


def listed(result):
    return sorted(
        (it.path.rpartition("!/")[2], it.kind, it.flagged) for it in getattr(result, "files", ())
    )


def shown_packets(file):
    file.seek(0)
    with av.open(file) as container:
        return [bytes(it) for it in container.demux(video=0) if it.size and not it.is_discard]


@pytest.fixture(scope="module")
def clip():
    return video((FACE, 1))


@pytest.fixture(scope="module")
def plain():
    return video((CUP, 1))


@pytest.fixture(scope="module")
def scene():
    """Its key frames are not at its cuts."""
    return video((CUP, 1.5), (FACE, 1), (CUP, 1.5), options={"sc_threshold": "0"})


@pytest.fixture(scope="module")
def quick(scanners):
    return scanners["quick"].scan


@pytest.mark.parametrize(
    ("edits", "span"),
    [
        ([(2.5, 1.5)], "0.250s-2.750s"),
        ([(0, 1.5)], "1.750s-4.250s"),
        ([(None, 1), (0, 1.5), (2.5, 1.5)], "1.750s-2.750s"),
    ],
)
def test_frames_outside_an_edit_list_are_judged(scan, scene, edits, span):
    result = scan(edited(scene, *edits))
    assert (result.status, result.flagged, result.segments) == ("ok", True, [])
    assert listed(result) == [(f"track-0-hidden-{span}.mov", "video", True)]


def test_hidden_frames_are_not_blamed_for_those_shown_beside_them(scan, scene):
    result = scan(edited(scene, (1.5, 1)))
    assert (result.status, result.flagged, listed(result)) == ("ok", True, [])


def numbered(codec, options):
    pictures = np.random.default_rng(0).integers(0, 256, (32, 1, 64, 3), np.uint8)
    shots = [(CUP[:64, :64] // 8 * 7 + it // 8, 1 / RATE) for it in pictures]
    return video(*shots, codec=codec, options=options)


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("libx264", {"x264-params": "b-adapt=0:scenecut=0"}),
        ("libx264", {"x264-params": "b-adapt=0:scenecut=0:open-gop=1"}),
        ("mpeg4", {}),
    ],
)
def test_every_frame_is_shown_or_in_just_one_member(codec, options):
    whole = numbered(codec, options)
    everything = shown_packets(io.BytesIO(whole))
    assert len(set(everything)) == 32 and not members(whole)
    seconds = st.integers(0, 3900).map(lambda it: it / 1000)

    @settings(max_examples=15)
    @given(st.lists(st.tuples(seconds, seconds), min_size=1, max_size=3))
    def check(edits):
        data = edited(whole, *edits)
        parts = [it.content for it in members(data)]
        hidden = [packet for it in parts for packet in shown_packets(it)]
        assert sorted([*hidden, *set(shown_packets(io.BytesIO(data)))]) == sorted(everything)
        for part in parts:
            count = len(shown_packets(part))
            part.seek(0)
            with av.open(part) as container:
                assert len(list(container.decode(video=0))) == count

    check()


@pytest.mark.parametrize("picture", [CUP, FACE], ids=["cup", "face"])
def test_a_track_that_is_never_shown_is_no_fault(quick, picture):
    """A Pixel's motion photo has one, with a single large frame."""
    with av.open(out := io.BytesIO(), "w", "mp4") as container:
        shots = [[picture], film((CUP, 1), rate=RATE)]
        streams = [add_video(container, it, rate=RATE) for it in shots]
        for stream, frames in zip(streams, shots, strict=True):
            mux_frames(container, stream, frames)
    at = (data := out.getvalue()).index(b"elst") + 12
    result = quick(data[:at] + bytes(4) + data[at + 4 :])
    assert (result.status, result.flagged) == ("ok", picture is FACE)


def test_the_edit_list_of_a_compressed_header(scene):
    data = edited(scene, (0, 1.5))
    movie = data[data.rindex(b"moov") - 4 :]
    packed = box(b"cmvd", len(movie).to_bytes(4), zlib.compress(movie))
    old = with_box(data, (b"moov",), box(b"cmov", box(b"dcom", b"zlib"), packed))
    assert contents(old) == contents(data) != []


def test_a_track_that_claims_more_frames_than_bytes_is_refused(plain):
    data = with_box(
        plain, b"moov trak mdia minf stbl stsz".split(), struct.pack(">4xII", 1, 4_000_000_000)
    )
    with pytest.raises(Unreadable, match="4,000,000,000 frames under edit lists"):
        members(data)


def test_a_disabled_track_is_judged(quick, clip):
    at = clip.rindex(b"tkhd") + 7
    assert quick(clip[:at] + b"\0" + clip[at + 1 :]).segments


def test_invisible_blocks_are_judged(quick):
    data = bytearray(video((FACE, 1), form="matroska", muxing={"write_crc32": "0"}))
    with av.open(io.BytesIO(data)) as container:
        for packet in container.demux():
            if packet.size:
                data[packet.pos + 3] |= 0x08
    assert quick(bytes(data)).segments


def test_attachments_are_members_and_a_font_leaves_a_film_clean(quick, shipped, clip):
    def mkv(*attached):
        return video((CUP, 1), form="matroska", attached=attached)

    font = ("a.ttf", "font/ttf", FONT)
    result = quick(mkv(font, ("b.bin", "application/octet-stream", FONT[4:])))
    assert (result.status, result.flagged, listed(result)) == ("ok", False, [])
    result = quick(mkv(font, ("c.ttf", "font/ttf", clip), ("d", "a/b", zipped({"e": CUP_JPEG}))))
    assert listed(result) == [
        ("c.ttf", "video", True),
        ("d", "other", False),
        ("e", "image", False),
    ]
    assert listed(shipped.scan(mkv(("f", "text/plain", PROSE.encode())))) == [("f", "text", False)]
    locked = marked_encrypted(zipped({"e": FACE_JPEG}))
    assert quick(mkv(("g.zip", "application/zip", locked))).flagged is None


def test_a_cover_is_listed_only_for_what_the_film_s_reader_does_not_see(quick):
    first, second = (Image.fromarray(it) for it in (CUP, FACE))
    first.save(gif := io.BytesIO(), "GIF", append_images=[second], save_all=True, duration=1000)
    still, moving = (
        quick(video((CUP, 1), form="matroska", attached=[it]))
        for it in (("a.jpg", "image/jpeg", FACE_JPEG), ("b.gif", "image/gif", gif.getvalue()))
    )
    assert (still.flagged, listed(still)) == (True, [])
    assert (moving.flagged, [it[0] for it in listed(moving)]) == (True, ["b.gif"])


def test_a_camera_s_thumbnail_is_listed_only_if_flagged(quick, plain):
    for picture, count in ((CUP_JPEG, 0), (FACE_JPEG, 1)):
        data = with_box(plain, (b"moov", b"udta"), box(b"CNTH", box(b"CNDA", picture)))
        assert len(listed(quick(data))) == count


def id3(version, pictures, is_unsynchronised):
    def safe(size):
        return bytes(size >> shift & 0x7F for shift in (21, 14, 7, 0))

    def stored(data):
        return data.replace(b"\xff", b"\xff\0") if is_unsynchronised else data

    frames = b""
    for picture in pictures:
        body = (b"\0JPG\3\0" if version == 2 else b"\0image/jpeg\0\3\0") + picture
        if version == 2:
            frames += stored(b"PIC" + len(body).to_bytes(3) + body)
        elif version == 3:
            frames += stored(b"APIC" + len(body).to_bytes(4) + b"\0\0" + body)
        else:
            frames += b"APIC" + safe(len(stored(body))) + bytes([0, 2 * is_unsynchronised])
            frames += stored(body)
    return b"ID3" + bytes([version, 0, 0x80 * is_unsynchronised]) + safe(len(frames)) + frames


def compressed_id3(picture, count):
    body = b"\1image/jpeg\0\3" + "\u0100x\0".encode("utf-16") + picture
    packed = len(body).to_bytes(4) + zlib.compress(body)
    frames = (b"APIC" + len(packed).to_bytes(4) + b"\0\x80" + packed) * count
    return b"ID3\3\0\0" + bytes(len(frames) >> it & 0x7F for it in (21, 14, 7, 0)) + frames


def test_compressed_covers_are_expanded_within_the_limit():
    assert contents(compressed_id3(FACE_JPEG, 2)) == [FACE_JPEG] * 2
    with pytest.raises(Unreadable, match="expands past the limit"):
        members(compressed_id3(bytes(10_000_000), 100))


@given(
    st.lists(st.lists(st.sampled_from(b"\0\xff\xe0a"), min_size=1).map(bytes)), st.integers(2, 4)
)
def test_unsynchronisation_is_undone_and_only_the_pictures_are_covered(pictures, version):
    holder = Holder(io.BytesIO(tag := id3(version, pictures, True)), "")
    assert list(tag_pictures(holder, 0, ExpansionBudget(0, lambda _: None))) == pictures
    gaps = [tag[start:end] for start, end in holder.covered.gaps(len(tag))]
    assert len(gaps) == max(1, len(pictures)) and all(
        it.startswith((b"PIC", b"APIC")) for it in gaps[1:]
    )


def contents(data):
    return [it.content.seek(0) or it.content.read() for it in members(data)]


@pytest.mark.parametrize("is_unsynchronised", [False, True])
@pytest.mark.parametrize("version", [2, 3, 4])
def test_each_picture_of_an_id3_tag_is_one_member(version, is_unsynchronised):
    tag = id3(version, pictures := [CUP_JPEG, FACE_JPEG], is_unsynchronised)
    mp3 = sound("mp2", "mp2")
    assert contents(tag + mp3) == pictures
    for form, codec, order in (("wav", "pcm_s16le", "little"), ("aiff", "pcm_s16be", "big")):
        data = sound(form, codec)[8:] + b"ID3 " + len(tag).to_bytes(4, order) + tag
        data += bytes(len(tag) % 2)
        data = (b"RIFF" if form == "wav" else b"FORM") + len(data).to_bytes(4, order) + data
        assert contents(data) == pictures


@pytest.mark.parametrize(("form", "codec"), [("flac", "flac"), ("mp4", "aac"), ("mp3", "mp3")])
def test_sound_with_covers_is_flagged_but_never_clean(quick, form, codec):
    result = quick(sound(form, codec, covers=[CUP_JPEG, FACE_JPEG]))
    assert listed(result) == [("cover-1.jpg", "image", False), ("cover-2.jpg", "image", True)]
    result = quick(sound(form, codec, covers=[CUP_JPEG]))
    assert (result.flagged, result.reason) == (None, "apart from the files in it, sound only")


def test_the_encoded_cover_of_an_ogg_file():
    block = struct.pack(">II10s20xI", 3, 10, b"image/jpeg", len(FACE_JPEG)) + FACE_JPEG
    tags = {"METADATA_BLOCK_PICTURE": base64.b64encode(block).decode()}
    assert contents(sound("ogg", "libopus", tags)) == [FACE_JPEG]


def test_motion_photos_give_their_clip(quick, clip):
    Image.fromarray(CUP).save(avif := io.BytesIO(), "AVIF")
    samsung = b"\0\0\x30\x0a\x10\0\0\0MotionPhoto_Data" + clip + b"SEFH" + bytes(24) + b"SEFT"
    for data in (CUP_JPEG + clip, CUP_JPEG + samsung, avif.getvalue() + box(b"mpvd", clip)):
        (member,) = quick(data).files
        assert (member.kind, member.status, member.flagged) == ("video", "ok", True)
        assert member.offset == data.index(clip)


PICTURES = {"codec": "mjpeg", "pix_fmt": "yuvj420p"}
FRAGMENTS = {"movflags": "frag_keyframe+empty_moov"}
MEASURED = {
    "mp4": PICTURES,
    "fragments": {"form": "mp4", "muxing": FRAGMENTS, **PICTURES},
    "mov": {"codec": "png", "pix_fmt": "rgb24"},
    "jpeg2000": {"form": "mov", "codec": "jpeg2000"},
    "matroska": PICTURES,
    "live": {"form": "matroska", "muxing": {"live": "1"}, **PICTURES},
    "avi": PICTURES,
    "asf": PICTURES,
    "flv": {},
    "ogg": {"codec": "libvpx"},
    "mpegts": {},
    "m2ts": {"form": "mpegts", "muxing": {"mpegts_m2ts_mode": "1"}},
    "vob": {},
}
OTHERS = {
    "nut": PICTURES,
    "mpjpeg": PICTURES,
    "swf": PICTURES,
    "h264": {},
    "ivf": {"codec": "libvpx"},
}


@pytest.fixture(scope="module")
def recordings():
    return {
        name: video((CUP, 2), **{"form": name, **how}) for name, how in (MEASURED | OTHERS).items()
    }


@pytest.mark.parametrize("name", [*MEASURED, *OTHERS])
def test_frames_are_no_members_but_what_follows_them_is(recordings, name):
    assert not members(data := recordings[name])
    if name != "mpjpeg":  # where it would be another frame
        assert contents(data + FACE_JPEG) == [FACE_JPEG]


@pytest.mark.parametrize("name", ["avi", "flv", "ogg", "mpegts", "m2ts", "vob"])
def test_a_file_that_follows_a_cut_packet_is_found(recordings, name):
    data = recordings[name]
    assert FACE_JPEG in contents(data[: len(data) * 2 // 3 + 1] + FACE_JPEG)


@pytest.mark.parametrize("name", [it for it in MEASURED if it not in ("mpegts", "m2ts", "vob")])
def test_a_recording_is_delimited_among_other_bytes_and_after_another(recordings, name):
    data, noise = recordings[name], b"\1\2\3" * 333
    assert contents(data + data) == [data]
    assert contents(noise + data + noise) == [data]


@pytest.mark.parametrize("name", ["mpegts", "m2ts", "vob"])
def test_a_broadcast_is_read_on_through_a_join_and_from_any_start(recordings, name):
    data = recordings[name]
    assert not members(data + data)
    assert not members(b"IMKH" + bytes(36) + data)


@pytest.mark.parametrize("name", ["fragments", "matroska", "live", "avi", "flv", "ogg"])
def test_joined_recordings_are_each_judged_once(quick, recordings, name):
    result = quick(recordings[name] + video((FACE, 1), **{"form": name, **MEASURED[name]}))
    assert (result.status, result.segments, result.duration) == (
        "ok",
        [],
        pytest.approx(2, abs=0.2),
    )
    assert [it[1:] for it in listed(result)] == [("video", True)]


def test_an_avi_goes_on_in_its_extensions_and_its_junk_is_searched(recordings):
    def chunk(name, body):
        return name + len(body).to_bytes(4, "little") + body + bytes(len(body) % 2)

    frames = chunk(b"00dc", CUP_JPEG) * 2
    more = chunk(b"LIST", b"movi" + frames + chunk(b"JUNK", FACE_JPEG) + frames)
    assert contents(recordings["avi"] + chunk(b"RIFF", b"AVIX" + more)) == [FACE_JPEG]


def test_bytes_of_a_movie_that_no_sample_uses_are_searched(plain):
    wide = plain.replace(
        plain[(at := plain.index(b"free") - 4) : at + 16],
        b"\0\0\0\1mdat" + (plain.index(b"moov") - 4 - at).to_bytes(8),
    )
    old = box(b"wide", bytes(at - 8)) + plain[at:]
    for data in (
        with_box(plain, (b"mdat",), plain[at + 16 : plain.index(b"moov") - 4] + FACE_JPEG),
        with_box(plain, (b"moov", b"udta"), box(b"meta", bytes(99), FACE_JPEG)),
        *(it + box(b"uuid", bytes(16), FACE_JPEG) for it in (plain, wide, old)),
    ):
        assert contents(data) == [FACE_JPEG]


@settings(max_examples=150)
@given(st.sampled_from([*MEASURED]), st.randoms(use_true_random=True))
def test_a_mangled_recording_is_measured_within_its_bytes(recordings, name, chooser):
    data = bytearray(recordings[name][: chooser.choice((None, chooser.randrange(99, 9999)))])
    for _ in range(chooser.randrange(30)):
        data[chooser.randrange(-min(900, len(data)), min(900, len(data)))] = chooser.choice(
            b"\0\1\x7f\xff"
        )
    data = bytes(data)
    for signature in videos.SIGNATURES:
        if layout := signature.measure(lambda at, size: data[at : at + size], 0, len(data)):
            assert all(0 <= start <= end <= len(data) for start, end in layout.payload)
            assert layout.end <= len(data)


def test_each_part_is_found_again_by_its_path(quick, tmp_path, scene, clip):
    for name, data in {
        "a.mp4": edited(scene, (0, 1)),
        "b.mkv": video((CUP, 1), form="matroska", attached=[("c!/d", "video/mp4", clip)]),
        "e.flac": sound("flac", "flac", covers=[FACE_JPEG]),
    }.items():
        (tmp_path / name).write_bytes(data)
        (member,) = quick(tmp_path / name).files
        item = item_named(member.path)
        assert item.opened().read() == contents(data)[0]
        item.close()


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["frames", "boxes", "cut"])
def test_a_redacted_copy_carries_no_hidden_part(scan, tmp_path, scene, clip, mode):
    attached = [
        ("a.ttf", "font/ttf", FONT),
        ("b.ttf", "font/ttf", clip),
        ("d.ttf", "font/ttf", FONT + FACE_JPEG),
        ("c.jpg", "image/jpeg", CUP_JPEG + clip),
    ]
    trimmed = with_box(edited(scene, (0, 1.5)), (b"moov", b"udta"), box(b"thmb", FACE_JPEG))
    sources = {
        "a.mp4": trimmed + clip,
        "b.mkv": video((CUP, 1), form="matroska", attached=attached) + FACE_JPEG,
        "c.jpg": CUP_JPEG + clip,
    }
    for name, data in sources.items():
        if mode == "cut" and name == "c.jpg":
            continue
        (source := tmp_path / name).write_bytes(data)
        assert scan(source).flagged
        figleaf.redact(source, copy := tmp_path / f"copy-{name}", policy=FACES, mode=mode)
        assert scan(copy).flagged is False
        assert contents(copy.read_bytes()) == [FONT] * (name == "b.mkv")
