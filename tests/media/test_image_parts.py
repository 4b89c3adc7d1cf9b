"""Thumbnails, layers and the like, and the formats that have readers of figleaf's own."""

import random
import struct
from io import BytesIO

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from image_support import cgbi, dng, icon, psd, rgb_directory, saved, tiff, with_thumbnail
from PIL import Image, ImageFilter, ImageOps
from PIL.PngImagePlugin import PngInfo
from support import CUP, EXAMPLES, FACE, FACES, PORTRAIT

import figleaf
from figleaf.media.image import jpeg_xl
from figleaf.media.image.reader import identify
from figleaf.media.image.repeats import Likeness, likeness
from figleaf.media.seek import still_at
from figleaf.scanning.unpacking import item_named

COFFEE = Image.open(EXAMPLES / "coffee.jpg").convert("RGB")
LINEAR = (FACE / 255) ** 2.2  # as the encoder takes deep pixels to be
FACE_BOX = (135, 65, 255, 195)


def thumbnail_of(image, side=160):
    return saved(ImageOps.contain(image, (side, side), Image.Resampling.LANCZOS), "JPEG")


def likeness_of(main, data):
    return likeness(still_at(BytesIO(saved(main, "JPEG", quality=90)), "", 0), BytesIO(data))


def altered(image, box, how):
    part, copy = image.crop(box), image.copy()
    changes = {
        "painted": lambda: part.resize((1, 1)).resize(part.size),
        "blurred": lambda: part.filter(ImageFilter.GaussianBlur(part.width / 8)),
        "replaced": lambda: COFFEE.resize(part.size),
    }
    copy.paste(changes[how](), box)
    return copy


def faded(pixels, alpha):
    return Image.fromarray(np.dstack([pixels, np.full(pixels.shape[:2], alpha, np.uint8)]))


def heif(*pictures, **options):
    file = pillow_heif.from_pillow(Image.fromarray(pictures[0]))
    for pixels in pictures[1:]:
        file.add_from_pillow(Image.fromarray(pixels))
    file.save(buffer := BytesIO(), enc_params={"preset": "ultrafast"}, quality=70, **options)
    return buffer.getvalue()


def with_hidden_item(data):
    at = data.rindex(b"infe", 0, data.index(b"mdat")) + 7
    return data[:at] + b"\1" + data[at + 1 :]


def with_second_item(first, second):
    """An AVIF whose alpha is declared to be some other auxiliary image."""
    image = Image.fromarray(first)
    image.putalpha(Image.fromarray(second).convert("L"))
    return saved(image, "AVIF", speed=10).replace(b"auxiliary:alpha", b"auxiliary:depth")


def bitmap_entry(pixels):
    square = Image.fromarray(pixels[:, :192]).convert("RGBA")
    return saved(square, "ICO", sizes=[(192, 192)], bitmap_format="bmp")[22:]


def small(pixels):
    return np.asarray(Image.fromarray(pixels).resize((160, 96)))


def with_exif_as_text(jpeg):
    exif, texts = Image.open(BytesIO(jpeg)).info["exif"], PngInfo()
    texts.add_text(
        "Raw profile type exif", f"\nexif\n{len(exif):8}\n{exif.hex(' ', 36)}\n", zip=True
    )
    return saved(Image.fromarray(CUP), "PNG", pnginfo=texts)


CUP_ICON = (256, saved(COFFEE.resize((256, 256)), "PNG"))
HIDING = {
    "thumbnail.jpg": lambda: with_thumbnail(COFFEE, thumbnail_of(PORTRAIT)),
    "plain-thumbnail.jpg": lambda: with_thumbnail(COFFEE, np.asarray(PORTRAIT.resize((140, 140)))),
    "big-endian.jpg": lambda: with_thumbnail(
        COFFEE, np.asarray(PORTRAIT.resize((140, 140))), order=">"
    ),
    "painted.jpg": lambda: with_thumbnail(
        altered(PORTRAIT, FACE_BOX, "painted"), thumbnail_of(PORTRAIT)
    ),
    "thumbnail.png": lambda: with_exif_as_text(with_thumbnail(COFFEE, thumbnail_of(PORTRAIT))),
    "transparent.png": lambda: saved(faded(FACE, 0), "PNG"),
    "faint.png": lambda: saved(faded(FACE, 3), "PNG"),
    "palette.png": lambda: saved(Image.fromarray(FACE).quantize(), "PNG", transparency=bytes(256)),
    "transparent.webp": lambda: saved(faded(FACE, 0), "WEBP", exact=True),
    "transparent.avif": lambda: saved(faded(FACE, 0), "AVIF", speed=10),
    "transparent.jxl": lambda: imagecodecs.jpegxl_encode(np.array(faded(FACE, 0)), effort=1),
    "second-page.tif": lambda: saved(
        Image.fromarray(CUP), "TIFF", save_all=True, append_images=[faded(FACE, 0)]
    ),
    "second-frame.png": lambda: saved(
        faded(CUP, 255), "PNG", save_all=True, append_images=[faded(FACE, 0)], duration=600
    ),
    "covered.psd": lambda: psd(CUP, (FACE, True), (CUP, True)),
    "hidden.psd": lambda: psd(CUP, (CUP, True), (FACE, False)),
    "png-size.ico": lambda: icon(CUP_ICON, (200, saved(PORTRAIT.resize((200, 200)), "PNG"))),
    "bitmap-size.ico": lambda: icon((192, bitmap_entry(FACE)), CUP_ICON),
    "sub-ifd.tif": lambda: tiff(rgb_directory(CUP), rgb_directory(FACE), order=">"),
    "preview.dng": lambda: dng(CUP, FACE),
    "hidden-item.heic": lambda: with_hidden_item(heif(CUP, FACE)),
    "depth.avif": lambda: with_second_item(CUP, FACE),
}


@pytest.mark.parametrize("name", HIDING)
def test_a_part_that_no_viewer_shows_is_a_member_that_can_be_found_again(scan, tmp_path, name):
    (path := tmp_path / name).write_bytes(HIDING[name]())
    result = scan(path)
    assert (result.status, result.flagged, result.objects) == ("ok", True, [])
    (member,) = (it for it in result.files if it.path != str(path))
    assert member.flagged
    with item_named(member.path).opened() as file:
        assert scan(file.read()).score == member.score


@pytest.mark.slow
@pytest.mark.parametrize("name", HIDING)
def test_a_redacted_copy_carries_no_hidden_part(scan, tmp_path, name):
    (path := tmp_path / name).write_bytes(HIDING[name]() + saved(PORTRAIT, "JPEG"))
    figleaf.redact(path, out := tmp_path / "copy.png", "boxes", policy=FACES)
    result = scan(out)
    assert (result.status, result.flagged, result.members) == ("ok", False, None)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["transparent.png", "covered.psd", "hidden-item.heic"])
def test_a_hidden_part_can_be_explained(scan, tmp_path, name):
    (path := tmp_path / name).write_bytes(HIDING[name]())
    member = next(it.path for it in scan(path).files if "!/" in it.path)
    figleaf.explain(member, out := tmp_path / "heatmap.png", policy=FACES)
    assert Image.open(out).width >= 320


def test_parts_that_repeat_a_flagged_picture_give_one_result(scan):
    sizes = saved(PORTRAIT, "ICO", sizes=[(256, 256), (128, 128), (16, 16)])
    photo = with_thumbnail(PORTRAIT, thumbnail_of(PORTRAIT), orientation=1)
    pyramid = tiff(rgb_directory(FACE), rgb_directory(small(FACE), is_reduced=True))
    files = (photo, sizes, pyramid, dng(FACE, small(FACE)), psd(FACE, (FACE, True)))
    for data in (*files, heif(FACE, thumbnails=[160])):
        result = scan(data)
        assert (result.status, result.flagged, result.members) == ("ok", True, None)


def test_a_cut_out_with_nothing_under_it_has_no_member(scan):
    pixels = np.array(faded(FACE, 255))
    pixels[:, 250:] = (255, 255, 255, 0)
    assert scan(saved(Image.fromarray(pixels), "PNG")).members is None


def test_what_a_heic_crops_away_is_judged(scan):
    data = bytearray(heif(np.hstack([FACE, CUP])[:-1, :-1]))  # odd sides are stored with a crop
    at = data.index(b"clap") + 4
    data[at : at + 32] = struct.pack(">8i", 320, 1, 190, 1, 160, 1, 0, 1)
    result = scan(bytes(data))
    assert (result.width, result.objects, result.flagged) == (320, [], True)


@pytest.mark.parametrize("turn", [None, *Image.Transpose])
def test_a_thumbnail_is_the_same_however_it_is_turned_and_with_bars(turn):
    scene = COFFEE if turn is None else COFFEE.transpose(turn)
    assert likeness_of(COFFEE, thumbnail_of(scene)) is Likeness.SAME
    assert likeness_of(COFFEE, saved(ImageOps.pad(scene, (160, 160)), "JPEG")) is Likeness.SAME


@pytest.mark.parametrize("how", ["painted", "blurred", "replaced"])
def test_a_thumbnail_with_a_small_part_that_the_picture_lacks_is_never_the_same(how):
    chance = random.Random(how)
    for _ in range(12):
        side, scene = chance.randrange(30, 90), COFFEE.copy()
        left, top = chance.randrange(scene.width - side), chance.randrange(scene.height - side)
        scene.paste(PORTRAIT.resize((side, side), box=FACE_BOX), (left, top))
        main = altered(scene, (left, top, left + side, top + side), how)
        assert likeness_of(main, thumbnail_of(scene)) is not Likeness.SAME


def test_a_wider_or_sharper_preview_is_never_the_same():
    in_bar = ImageOps.pad(COFFEE, (160, 160))
    in_bar.paste(PORTRAIT.resize((20, 20)), (70, 0))
    pairs = [
        (ImageOps.crop(COFFEE, 12), thumbnail_of(COFFEE)),
        (COFFEE.filter(ImageFilter.GaussianBlur(4)), thumbnail_of(COFFEE)),
        (COFFEE.reduce(4), thumbnail_of(COFFEE, 320)),
        (COFFEE, saved(in_bar, "JPEG")),
        (COFFEE, thumbnail_of(COFFEE)[:-600]),
    ]
    assert Likeness.SAME not in [likeness_of(*pair) for pair in pairs]
    assert likeness_of(COFFEE, thumbnail_of(PORTRAIT)) is Likeness.OTHER
    assert likeness_of(COFFEE, b"no picture") is Likeness.OTHER


@pytest.mark.parametrize(("orientation", "quarters"), [(1, 0), (3, 2), (6, 1), (8, 3)])
def test_a_raw_file_is_judged_upright_by_its_sensor(scan, orientation, quarters):
    result = scan(dng(np.rot90(FACE, quarters), small(CUP), orientation))
    assert (result.status, result.width, result.height) == ("ok", 320, 192)
    assert result.objects[0].box == pytest.approx(scan(FACE).objects[0].box, abs=12)


@pytest.mark.slow
def test_a_large_sensor_is_judged_at_half_size_and_redacted_in_full(scan, tmp_path):
    (path := tmp_path / "a.dng").write_bytes(dng(np.asarray(PORTRAIT.resize((2400, 2400))), CUP))
    result = scan(path)
    assert (result.width, result.height) == (2400, 2400)
    assert result.objects[0].box == pytest.approx((870, 480, 1470, 1080), abs=90)
    figleaf.redact(path, out := tmp_path / "copy.jpg", "boxes", policy=FACES)
    assert (Image.open(out).size, scan(out).flagged) == ((2400, 2400), False)


@pytest.mark.parametrize("tags", [{259: [52546]}, {273: [10**7]}])
def test_a_raw_file_is_not_clean_on_its_preview_alone(scan, tags):
    result = scan(dng(FACE, CUP, sensor_tags=tags))
    assert (result.status, result.flagged) == ("partial", None)
    assert "its sensor data" in result.reason
    assert scan(dng(CUP, FACE, sensor_tags=tags)).flagged


@pytest.mark.parametrize("head", [b"FUJIFILMCCD-RAW ", b"IIRO\x08\0\0\0", b"\0\0\0\x10ftypcrx "])
def test_the_preview_of_a_raw_file_that_cannot_be_read_is_judged(scan, head):
    result = scan(head + bytes(200) + saved(PORTRAIT, "JPEG"))
    assert (result.kind, result.status, result.flagged) == ("image", "partial", True)
    assert "its sensor data" in result.reason


def test_a_tiff_that_names_a_camera_is_no_raw_file(scan):
    tags, strip = rgb_directory(FACE)
    result = scan(tiff((tags | {271: b"NIKON CORPORATION\0", 272: b"NIKON D90\0"}, strip)))
    assert result.objects == scan(FACE).objects


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (FACE, {}),
        (FACE, {"usecontainer": True}),
        (FACE[..., 1], {}),
        ((LINEAR * 0xFFFF).astype(np.uint16), {}),
        ((LINEAR * 0x3FFF).round().astype(np.uint16), {"bitspersample": 14}),
        (LINEAR.astype(np.float32), {}),
        (np.array(faded(FACE, 255)), {}),
    ],
)
def test_jpeg_xl_is_read(scan, pixels, options):
    data = imagecodecs.jpegxl_encode(pixels.copy(), effort=1, **options)
    picture = still_at(BytesIO(data), "", 0)
    assert np.abs(picture.render(picture.whole, 1)[..., 1] - FACE[..., 1].astype(int)).max() <= 2
    assert scan(data).flagged


def test_jpeg_xl_is_turned_upright(scan):
    sideways = with_thumbnail(Image.fromarray(np.rot90(FACE)), thumbnail_of(COFFEE), orientation=6)
    result = scan(imagecodecs.jpegxl_encode_jpeg(sideways))
    assert (result.width, result.height, result.flagged) == (320, 192, True)


def test_every_frame_of_a_jpeg_xl_animation_is_judged_within_a_limit(scan, monkeypatch):
    data = imagecodecs.jpegxl_encode(np.stack([CUP, CUP, FACE]), effort=1)
    assert scan(data).flagged
    assert scan(data[:-999]).flagged is None
    monkeypatch.setattr(jpeg_xl, "MAX_ANIMATION_BYTES", 2 * FACE.size)
    assert scan(data).reason.startswith("too large")


def test_a_jpeg_xl_header_gives_the_size_of_any_picture():
    chance = random.Random(0)
    for _ in range(40):
        height = chance.choice([8, 24, 256, chance.randrange(1, 700)])
        width = chance.choice([height, 2 * height, height * 4 // 3, chance.randrange(1, 700)])
        data = imagecodecs.jpegxl_encode(np.zeros((height, width), np.uint8), effort=1)
        assert identify(BytesIO(data), ()).size == (width, height)


def test_huge_pictures_are_refused_by_their_headers(scan):
    square = 3 << 1 | 99_999 << 3 | 1 << 33 | 1 << 36
    huge_raw = dng(FACE, CUP, sensor_tags={256: [30_000], 257: [30_000]})
    for data in (b"\xff\n" + square.to_bytes(64, "little"), huge_raw):
        assert scan(data).reason.startswith("too large")


@pytest.mark.parametrize(("version", "depth"), [(1, 16), (2, 8)])
def test_a_deep_or_large_photoshop_document_is_read(scan, version, depth):
    head = struct.pack(">4sH6xHIIHH", b"8BPS", version, 3, *FACE.shape[:2], depth, 3)
    planes = FACE.transpose(2, 0, 1).repeat(depth // 8, axis=2)
    result = scan(head + bytes(10 + 4 * version) + planes.tobytes())
    assert result.status == "ok"
    assert result.objects[0].box == pytest.approx(scan(FACE).objects[0].box, abs=2)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.dng", "a.jxl", "a.png"])
def test_a_rarer_format_is_explained_and_redacted(scan, tmp_path, name):
    files = {
        "a.dng": dng(np.rot90(FACE), small(CUP), orientation=6),
        "a.jxl": imagecodecs.jpegxl_encode(FACE.copy(), effort=1),
        "a.png": cgbi(faded(FACE, 255)),
    }
    (path := tmp_path / name).write_bytes(files[name])
    figleaf.explain(path, heatmap := tmp_path / "heatmap.png", policy=FACES)
    assert Image.open(heatmap).width >= 320
    figleaf.redact(path, out := tmp_path / "copy.png", "boxes", policy=FACES)
    assert (Image.open(out).size, scan(out).flagged) == ((320, 192), False)


def test_apples_png_has_its_true_colours(scan):
    image = faded(FACE, 200)
    read = np.asarray(identify(BytesIO(cgbi(image)), ())).astype(int)
    assert np.abs(read - np.asarray(image)).max() <= 2
    assert scan(cgbi(image)).flagged
    assert scan(cgbi(faded(CUP, 255))[:-9000]).status == "partial"


@pytest.mark.slow
@pytest.mark.parametrize("name", HIDING)
def test_a_mangled_file_gets_a_verdict_or_a_plain_reason(scan, name):
    chance, whole = random.Random(name), HIDING[name]()
    for _ in range(10):
        data = bytearray(whole)
        for _ in range(chance.choice([1, 8])):
            data[chance.randrange(-300, 500)] = chance.choice([0, 1, 255, chance.randrange(256)])
        result = scan(bytes(data))
        assert (result.flagged is None) <= (result.reason is not None)
        assert "cannot be judged" not in (result.reason or "")
        assert "cannot be unpacked" not in (result.reason or "")
