import io
import math

import numpy as np
import pillow_heif
import pytest
from image_support import saved
from PIL import Image, ImageOps
from support import CUP, EXAMPLES, FACE, FACES, PORTRAIT, near, spans

import figleaf


def box_of(result):
    assert (result.status, result.flagged) == ("ok", True)
    return result.objects[0].box


def test_a_flagged_image_says_what_where_and_by_what():
    result = figleaf.scan(EXAMPLES / "portrait.jpg", FACES)
    (face,) = result.objects
    assert (result.kind, result.width, result.height, result.severity) == ("image", 400, 400, 1)
    assert (face.label, face.score) == ("FACE_FEMALE", result.score)
    assert face.box == pytest.approx((145, 80, 245, 180), abs=12)
    assert result.rank_score == pytest.approx(1 + math.log(result.score), abs=1e-3)
    assert result.not_assessed == ["sexual activity", "sex toys"]
    assert result.provenance.version == figleaf.__version__
    assert len(result.provenance.models[0].sha256) == 64


def test_the_default_policy_scores_harmless_pictures_and_flags_none():
    scanner = figleaf.Scanner()
    sheet = np.tile(np.asarray(PORTRAIT.resize((96, 96))), (10, 10, 1))
    for picture in (FACE, CUP, sheet):
        result = scanner.scan(picture)
        assert (result.status, result.flagged, result.severity) == ("ok", False, 0)
        assert 0 <= result.score < 0.4


def test_path_bytes_and_array_agree(scan, tmp_path):
    PORTRAIT.save(path := tmp_path / "face.png")
    results = [scan(source) for source in (path, path.read_bytes(), np.asarray(PORTRAIT))]
    assert results[0].objects and all(r.objects == results[0].objects for r in results)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_orientation_is_applied_once(scan, format, orientation):
    stored, exif = Image.fromarray(FACE), Image.Exif()
    stored.getexif()[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)  # the inverse turn
    exif[0x0112] = orientation
    result = scan(saved(ImageOps.exif_transpose(stored), format, exif=exif))
    assert (result.width, result.height) == (320, 192)
    assert box_of(result) == pytest.approx(box_of(scan(FACE)), abs=6)


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        ("L", "JPEG"),
        ("CMYK", "JPEG"),
        ("P", "GIF"),
        ("RGBA", "PNG"),
        ("LA", "PNG"),
        ("RGB", "BMP"),
        ("RGB", "PPM"),
        ("RGB", "JPEG2000"),
        ("YCbCr", "TIFF"),
        ("RGB", "QOI"),
    ],
)
def test_colour_modes(scan, mode, format):
    assert scan(saved(PORTRAIT.convert(mode), format)).flagged


@pytest.mark.parametrize(("dtype", "white"), [("u2", 65535), ("u2", 4095), ("f4", 1)])
def test_deep_grey_is_scaled_and_not_clipped(scan, dtype, white):
    grey = np.asarray(PORTRAIT.convert("L"))
    deep = Image.fromarray((grey / 255 * white).astype(dtype))
    assert scan(saved(deep, "TIFF")).score == pytest.approx(scan(grey).score, abs=0.03)


def test_a_picture_drawn_only_in_transparency_is_seen(scan):
    ink = Image.new("RGBA", PORTRAIT.size)
    ink.putalpha(ImageOps.invert(PORTRAIT.convert("L")))
    assert scan(saved(ink, "PNG")).flagged


@pytest.mark.parametrize("format", ["TIFF", "MPO"])
def test_every_page_is_judged(scan, format):
    cup, face = Image.fromarray(CUP), Image.fromarray(FACE)
    result = scan(saved(cup, format, save_all=True, append_images=[cup, face]))
    assert (result.kind, result.coverage.frames) == ("image", 3)
    assert [item.page for item in result.objects] == [2]


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "AVIF"])
def test_animations_are_videos_with_their_own_delays(scanners, format):
    cup, face = Image.fromarray(CUP), Image.fromarray(FACE)
    data = saved(cup, format, save_all=True, append_images=[face, cup], duration=[2000, 1500, 500])
    for scanner in scanners.values():
        result = scanner.scan(data)
        assert (result.kind, result.duration) == ("video", 4)
        assert spans(result.segments) == near((2, 3.5), within=0.01)


def test_a_frame_without_a_delay_and_a_pngs_fallback_picture_are_judged(scan):
    cup, face, other = (Image.fromarray(pixels) for pixels in (CUP, FACE, CUP[::-1]))
    assert scan(
        saved(cup, "GIF", save_all=True, append_images=[face, other], duration=[530, 0, 500])
    ).flagged
    assert scan(
        saved(face, "PNG", save_all=True, append_images=[cup, other], default_image=True)
    ).objects


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
@pytest.mark.parametrize("colour", ["white", "black", "teal"])
def test_a_wide_border_does_not_shrink_the_subject(scan, colour, format):
    subject, canvas = PORTRAIT.resize((300, 300)), Image.new("RGB", (3000, 3000), colour)
    canvas.paste(subject, (1350, 1000))
    alone, framed = scan(np.asarray(subject)), scan(saved(canvas, format))
    assert framed.score == pytest.approx(alone.score, abs=0.1)
    assert box_of(framed) == pytest.approx(np.add(box_of(alone), (1350, 1000) * 2), abs=8)


@pytest.mark.parametrize("place", [12, 13, 14, 17])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_long_strip_is_judged_in_tiles(scan, axis, place):
    result = scan(np.concatenate([*[CUP] * place, FACE, *[CUP] * 9], axis=axis))
    offset = (0, place * 192) if axis == 0 else (place * 320, 0)
    assert len(result.objects) == 1
    assert box_of(result) == pytest.approx(np.add(box_of(scan(FACE)), offset * 2), abs=10)


@pytest.mark.parametrize("size", [(1, 1), (2, 700), (700, 1)])
def test_tiny_pictures_are_judged(scan, size):
    assert scan(saved(PORTRAIT.resize(size), "PNG")).flagged is False


@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "TIFF", "PPM"])
def test_what_is_left_of_a_truncated_image_is_judged_and_never_clean(scan, format):
    face, cup = (saved(image, format) for image in (PORTRAIT, Image.fromarray(CUP)))
    results = [scan(data[: len(data) * 3 // 4]) for data in (face, cup)]
    assert [(r.status, r.flagged) for r in results] == [("partial", True), ("partial", None)]


def test_a_jpeg_with_a_lost_sector_is_partial_and_a_padded_one_is_not(scan):
    data = (EXAMPLES / "coffee.jpg").read_bytes()
    damaged = scan(data[:8192] + bytes(4096) + data[12288:])
    assert (damaged.status, damaged.flagged) == ("partial", None)
    assert scan(data[:-2] + bytes(20) + data[-2:] + b"anything after the end").flagged is False


@pytest.mark.parametrize("array", [FACE / 255, FACE.transpose(2, 0, 1), FACE[:0]])
def test_an_array_of_the_wrong_kind_is_an_error(scan, array):
    result = scan(array)
    assert (result.status, result.flagged) == ("error", None)
    assert "uint8" in result.reason


def test_a_folder_gives_its_files_ranked(tmp_path):
    result = figleaf.scan(EXAMPLES, FACES)
    assert (result.status, result.flagged, result.severity) == ("ok", True, 1)
    assert [file.flagged for file in result.files[:3]] == [True, True, False]
    assert result.files[0].rank_score >= result.files[1].rank_score
    assert figleaf.scan(tmp_path).flagged is None
    Image.fromarray(CUP).save(tmp_path / "cup.png")
    assert figleaf.scan(tmp_path).flagged is False
    (tmp_path / "unopened.zip").write_bytes(b"PK\x03\x04" + bytes(99))
    assert figleaf.scan(tmp_path).flagged is None
    (tmp_path / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    assert (figleaf.scan(tmp_path).status, figleaf.scan(tmp_path).flagged) == ("partial", None)


def heic(*pictures, **options):
    file = pillow_heif.HeifFile()
    for picture in pictures:
        file.add_from_pillow(picture)
    file.save(buffer := io.BytesIO(), quality=90, enc_params={"preset": "ultrafast"}, **options)
    return buffer.getvalue()


def test_heic_is_judged_upright_and_whole(scan):
    upright = Image.fromarray(FACE)
    sideways = upright.transpose(Image.Transpose.ROTATE_90)
    (exif := Image.Exif())[0x0112] = 6
    for data in (
        heic(upright),
        heic(upright.convert("RGBA")),
        heic(upright, tile_size=128),  # as phones write it
        heic(sideways, exif=exif.tobytes()),
    ):
        assert box_of(scan(data)) == pytest.approx(box_of(scan(FACE)), abs=6)


@pytest.mark.parametrize("primary", [0, 1, 2])
def test_every_picture_in_a_heic_is_judged(scan, primary):
    cup = Image.fromarray(CUP)
    result = scan(heic(cup, PORTRAIT, cup.resize((64, 64)), primary_index=primary))
    assert (result.status, result.coverage.frames) == ("ok", 3)
    assert [found.page for found in result.objects] == [1]


def test_a_truncated_heic_is_never_clean(scan):
    data = heic(Image.fromarray(CUP))
    assert scan(data).flagged is False
    for size in (40, 300, len(data) // 2, len(data) - 20):
        assert scan(data[:size]).flagged is None


def test_only_a_file_that_begins_as_motion_jpeg_is_a_video(scan):
    jpeg = saved(Image.fromarray(FACE), "JPEG")
    part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
    assert scan((part + jpeg + b"\r\n") * 20).kind == "video"
    assert scan(b"CMMM" + (bytes(56) + jpeg) * 20).kind == "other"
