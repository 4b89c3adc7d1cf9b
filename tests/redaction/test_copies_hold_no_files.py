"""No file comes along in the parts of a copy that are not encoded anew."""

import base64
import io
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from container_support import FACE_JPEG
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from support import CUP, FACES, add_video, film, mux_frames
from text_support import WALK

import figleaf
from figleaf.media.write import image, track_headers
from figleaf.media.write.colour_profile import with_plain_profile

ENCODED = base64.b64encode(FACE_JPEG)
TELLTALE = ENCODED[1200:1240]
STYLE = "Style: Süß,Noto Sans,20,&H00FFFFFF,-1,0.5".encode()
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SECRET = np.random.default_rng(0).bytes(600)


def with_ass(path, *, info=b"", end=b"", effect=b""):
    header = b"\xef\xbb\xbf[Script Info]\r\nScriptType: v4.00+\r\nPlayResX: 640\r\n" + info
    header += b"\n[V4+ Styles]\nFormat: Name, Fontname, Fontsize, PrimaryColour, Bold, Outline\n"
    header += STYLE + b"\n[Events]\nFormat: Layer, Start, End, Style, Name, MarginL, MarginR, "
    header += b"MarginV, Effect, Text\n" + end
    script = b"[Script Info]\n[Events]\nDialogue: 0,0:00:00.00,0:00:01.00,A,,0,0,0,,a\n"
    with av.open(io.BytesIO(script), format="ass") as template, av.open(str(path), "w") as out:
        video = add_video(out, frames := film((CUP, 1), rate=4), rate=4)
        track = out.add_stream_from_template(template.streams[0])
        track.codec_context.extradata = header
        for number, field in enumerate([b"", effect]):
            packet = av.Packet(b"%d,0,A,,0,0,0,%s,%s" % (number, field, WALK.encode()))
            packet.stream, packet.time_base = track, Fraction(1, 1000)
            packet.pts = packet.dts = number * 100
            packet.duration = 100
            out.mux(packet)
        mux_frames(out, video, frames)
    return path


@pytest.mark.parametrize(
    "place",
    [
        {"info": b"; " + ENCODED},
        pytest.param({"info": b"Title: " + ENCODED}, marks=pytest.mark.slow),
        pytest.param(
            {"end": b"[Graphics]\n" + base64.encodebytes(FACE_JPEG)}, marks=pytest.mark.slow
        ),
        {"effect": ENCODED},
    ],
)
def test_subtitles_keep_their_styles_and_no_file(tmp_path, place):
    source = with_ass(tmp_path / "a.mkv", **place)
    figleaf.redact(source, out := tmp_path / "b.mkv", policy=FACES)
    assert TELLTALE in source.read_bytes().replace(b"\n", b"")
    assert TELLTALE not in out.read_bytes().replace(b"\n", b"")
    assert all(it in out.read_bytes() for it in (STYLE, b"PlayResX: 640", WALK.encode()))


def test_vorbis_sound_keeps_no_cover(tmp_path):
    with av.open(str(source := tmp_path / "a.mkv"), "w") as out:
        video = add_video(out, frames := film((CUP, 1), rate=4), rate=4)
        sound = out.add_stream("vorbis", 48_000, layout="stereo", options={"strict": "-2"})
        sound.codec_context.open()
        header = sound.codec_context.extradata
        cover = b"COVERART=" + ENCODED
        comments = b"\3vorbis" + struct.pack("<3I", 0, 1, len(cover)) + cover + b"\1"
        sizes = b"\2\x1e" + b"\xff" * (len(comments) // 255) + bytes([len(comments) % 255])
        sound.codec_context.extradata = sizes + header[3:33] + comments + header[33 + header[2] :]
        frame = av.AudioFrame.from_ndarray(np.zeros((2, 48_000), "f4"), "fltp", "stereo")
        frame.sample_rate, frame.pts = 48_000, 0
        out.mux([*sound.encode(frame), *sound.encode()])
        mux_frames(out, video, frames)
    done = figleaf.redact(source, copy := tmp_path / "b.mkv", policy=FACES)
    assert TELLTALE in source.read_bytes() and TELLTALE not in copy.read_bytes()
    with av.open(str(copy)) as played:
        assert sum(it.samples for it in played.decode(audio=0)) > 45_000 and not done.converted


def test_a_copy_that_still_holds_a_file_is_not_kept(tmp_path, monkeypatch):
    def save_with_more(images, path, *_):
        images[0].save(path, "PNG")
        path.write_bytes(path.read_bytes() + FACE_JPEG)

    monkeypatch.setattr(image, "_save", save_with_more)
    monkeypatch.setattr(track_headers, "_NEEDED_LINES", {})
    monkeypatch.setattr(track_headers, "holds_files", lambda _: False)
    Image.fromarray(CUP).save(photo := tmp_path / "a.png")
    for source in (photo, with_ass(tmp_path / "a.mkv", info=b"; " + ENCODED)):
        with pytest.raises(figleaf.RedactionError, match=r"check: it still holds \w+-\d+\.jpg"):
            figleaf.redact(source, source.with_stem("b"), policy=FACES)
    assert len(list(tmp_path.iterdir())) == 2


def profile_with(changes):
    """sRGB with red and blue exchanged, so that it shows if the profile is lost."""
    table = SRGB[132 : 132 + 12 * int.from_bytes(SRGB[128:132])]
    tags = {name: SRGB[at : at + size] for name, at, size in struct.iter_unpack(">4sII", table)}
    tags[b"rXYZ"], tags[b"bXYZ"] = tags[b"bXYZ"], tags[b"rXYZ"]
    tags |= {name: tags.get(name, b"data\0\0\0\0") + more for name, more in changes.items()}
    table, body, start = len(tags).to_bytes(4), b"", 132 + 12 * len(tags)
    for name, tag in tags.items():
        table += struct.pack(">4sII", name, start + len(body), len(tag))
        body += tag + bytes(-len(tag) % 4)
    return (start + len(body)).to_bytes(4) + SRGB[4:128] + table + body


def as_shown(path):
    picture = Image.open(path)
    profile = io.BytesIO(picture.info.get("icc_profile") or SRGB)
    return np.asarray(ImageCms.profileToProfile(picture, profile, io.BytesIO(SRGB)), int)


@pytest.mark.parametrize("tags", [[b"priv", b"desc", b"rTRC", b"gXYZ"], [b"A2B9"]])
def test_a_colour_profile_keeps_the_colours_and_nothing_else(tmp_path, tags):
    profile = profile_with(dict.fromkeys(tags, SECRET))
    Image.fromarray(CUP).save(source := tmp_path / "a.png", icc_profile=profile)
    figleaf.redact(source, out := tmp_path / "b.png", policy=FACES)
    assert SECRET[:16] not in Image.open(out).info.get("icc_profile", b"")
    assert abs(as_shown(out) - as_shown(source)).max() <= 1 < abs(as_shown(out) - CUP).mean()


@given(st.integers(0, len(SRGB)), st.binary(max_size=8), st.integers(0, len(SRGB)))
def test_a_damaged_profile_costs_only_itself(place, damage, lost):
    profile = (SRGB[:place] + damage + SRGB[place + len(damage) :] + SECRET)[: -lost or None]
    copy = with_plain_profile(Image.new("RGBA", (2, 2), (9, 9, 9, 77)), profile)
    assert copy.getpixel((0, 0))[3] == 77 and SECRET[:64] not in copy.info.get("icc_profile", b"")


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["png", "webp", "avif", "tif", "gif"])
def test_what_an_encoder_leaves_under_transparency_is_no_file(tmp_path, suffix):
    alpha = np.random.default_rng(0).integers(0, 2, (24, 40), "u1").repeat(8, 0).repeat(8, 1) * 255
    Image.fromarray(np.dstack([CUP, alpha])).save(source := tmp_path / "a.png")
    assert figleaf.redact(source, tmp_path / f"b.{suffix}", policy=FACES).frames == 1
