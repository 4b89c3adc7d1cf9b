"""What Python callers may pass."""

import gzip
import io
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from container_support import CUP_JPEG, FACE_JPEG, zipped
from PIL import Image
from support import CUP, FACE, FACES, face_between, write_video
from text_support import SPAM

import figleaf

MODES = "RGB RGBA RGBa RGBX L LA La P PA CMYK YCbCr HSV LAB I I;16 I;16B F"


def saved(first, *others, **options):
    frames = [Image.fromarray(pixels) for pixels in others]
    options |= {"save_all": True, "append_images": frames, "duration": 1500} if frames else {}
    Image.fromarray(first).save(file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("film") / "a.mp4", face_between(1, 2.5, 3))


@pytest.mark.parametrize("mode", MODES.split())
def test_an_image_of_any_mode_is_judged_and_left_alone(scan, mode):
    steps = {"RGBa": "RGBA", "La": "LA", "PA": "P", "I;16": "L", "I;16B": "L"}
    image = Image.fromarray(FACE).convert(steps.get(mode, "RGB")).convert(mode)
    before = image.tobytes()
    assert scan(image).flagged
    assert (image.mode, image.tobytes()) == (mode, before)


@pytest.mark.parametrize("format_", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_an_image_is_turned_as_its_file_is(scan, format_):
    (exif := Image.Exif())[0x0112] = 6
    data = saved(np.rot90(FACE), format=format_, exif=exif)
    image = Image.open(io.BytesIO(data))
    assert scan(image) == scan(data)
    image.load()
    result = scan(image)
    assert (result.flagged, result.width, result.height) == (True, 320, 192)


@pytest.mark.parametrize("format_", ["GIF", "PNG", "WEBP", "TIFF", "MPO"])
def test_every_frame_of_an_image_is_judged(scan, tmp_path, format_):
    (path := tmp_path / "a").write_bytes(data := saved(CUP, FACE, CUP, format=format_))
    expected = scan(data)
    with Image.open(path) as image:
        assert scan(image) == expected and expected.flagged
        first = image.tobytes()
        assert scan(image) == expected
        assert (image.tell(), image.tobytes()) == (0, first)
        image.seek(2)
        assert scan(image) == expected and image.tell() == 2
        image.load()
    assert scan(image) == expected
    path.unlink()
    assert (scan(image).status, scan(image).flagged) == ("partial", None)


@pytest.mark.parametrize("others", [[], [CUP[::-1]]])
def test_what_was_drawn_on_an_image_is_judged_and_stays(scan, others):
    image = Image.open(io.BytesIO(saved(CUP, *others, format="PNG")))
    assert scan(image).flagged is False
    image.paste(Image.fromarray(FACE))
    assert scan(image).flagged
    assert image.tobytes() == FACE.tobytes()


def under_transparency(hidden):
    return np.vstack([np.dstack([CUP, CUP[..., 0] | 255]), np.dstack([hidden, hidden[..., 0] & 0])])


@pytest.mark.parametrize("format_", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP"])
def test_a_loaded_image_is_judged_with_its_file_until_it_is_changed(scan, tmp_path, format_):
    (path := tmp_path / "a").write_bytes(data := saved(CUP, format=format_) + FACE_JPEG)
    with Image.open(path) as image:
        image.load()
    assert scan(image) == (expected := scan(data)) and expected.flagged
    image.putpixel((319, 191), 0 if image.getpixel((319, 191)) else 1)
    assert not scan(image).flagged


def test_a_file_that_was_replaced_is_not_taken_for_the_images(scan, tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(FACE_JPEG)
    (image := Image.open(path)).load()
    path.write_bytes(CUP_JPEG)
    assert scan(image).flagged


@pytest.mark.parametrize("hidden", [FACE, CUP])
def test_colours_under_transparency_are_judged(scan, hidden):
    image = Image.fromarray(pixels := under_transparency(hidden))
    flags = [scan(it).flagged for it in (pixels, image, image.convert("LA"))]
    assert flags == [hidden is FACE] * 3


def test_a_picture_that_is_drawn_in_alpha_is_judged(scan):
    alpha = 255 - np.asarray(Image.fromarray(FACE).convert("L"))
    assert scan(np.dstack([np.full_like(FACE, 128), alpha])).flagged


def test_an_image_in_a_format_that_only_pillow_reads_is_judged(scan):
    assert scan(Image.open(io.BytesIO(saved(FACE, format="PCX")))).flagged


def test_an_image_that_cannot_be_read_is_not_clean(scan, tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(CUP_JPEG)
    with Image.open(path) as left:
        pass
    (closed := Image.fromarray(CUP)).close()
    assert all("closed" in scan(image).reason for image in (left, closed))
    cut = Image.open(io.BytesIO(CUP_JPEG[: len(CUP_JPEG) // 2]))
    assert [scan(it).flagged for it in (left, closed, cut, Image.new("L", (0, 0)))] == [None] * 4


def test_files_and_buffers_are_judged_whole_and_left_as_they_were(scan, film):
    for data in (film.read_bytes(), FACE_JPEG, zipped({"a.jpg": FACE_JPEG}), SPAM.encode()):
        expected = scan(data, name="a")
        assert expected.flagged
        assert scan(bytearray(data), name="a") == scan(memoryview(data), name="a") == expected
        with tempfile.TemporaryFile() as on_disk, tempfile.SpooledTemporaryFile() as spooled:
            for file in (io.BytesIO(), on_disk, spooled):
                file.write(data)
                assert scan(file, name="a") == expected
                assert file.tell() == len(data)
        assert scan(gzip.open(io.BytesIO(gzip.compress(data))), name="a") == expected  # noqa: SIM115


@pytest.mark.parametrize("buffering", [0, -1])
def test_an_open_file_and_a_pipe_give_the_result_of_the_path(scan, film, buffering):
    def feed(descriptor):
        with os.fdopen(descriptor, "wb") as pipe:
            pipe.write(film.read_bytes())

    with film.open("rb", buffering) as file:
        assert scan(file) == (expected := scan(film))
    reading, writing = os.pipe()
    with ThreadPoolExecutor() as pool, os.fdopen(reading, "rb", buffering) as pipe:
        pool.submit(feed, writing)
        assert scan(pipe, name=str(film)) == expected and not pipe.closed


def test_a_file_that_cannot_be_read_is_an_error(scan, tmp_path):
    with (tmp_path / "a.txt").open("wb") as file:
        results = [scan(file)]
    results += [scan(file), scan(gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(CUP_JPEG)[:99])))]
    assert [result.status for result in results] == ["error"] * 3


def test_a_scanner_takes_a_folder(scan, tmp_path):
    (tmp_path / "a.jpg").write_bytes(CUP_JPEG)
    (tmp_path / "b.zip").write_bytes(zipped({"b.jpg": FACE_JPEG}))
    result = scan(tmp_path, (shares := []).append)
    assert result == figleaf.scan(tmp_path, FACES)
    assert ([file.flagged for file in result.files], shares) == ([True, True, False], [0.5, 1])


@pytest.mark.parametrize("source", [None, 3, ["a.jpg"], {"bytes": b""}, io.StringIO(SPAM)])
def test_another_type_is_refused(scan, source):
    with pytest.raises(TypeError, match="scan takes"):
        scan(source)


class Table:
    """Like a data frame, it iterates over the names of its columns."""

    columns = ("text",)

    def __iter__(self):
        return iter(self.columns)


@pytest.mark.parametrize("many", [Table(), {"text": SPAM}, b"text", np.array([[SPAM]]), None])
def test_names_are_never_judged_in_place_of_texts_or_paths(shipped, many):
    with pytest.raises(TypeError, match="takes many strings"):
        shipped.scan_texts(many)
    with pytest.raises(TypeError, match="takes a string"):
        shipped.scan_text(many)
    with pytest.raises(TypeError, match="many paths"):
        next(figleaf.triage(many))


def test_a_column_is_judged(shipped):
    for column in (np.array([SPAM, "hello"]), {"a": SPAM, "b": "hello"}.values()):
        assert [result.flagged for result in shipped.scan_texts(column)] == [True, False]


def test_no_copy_of_a_result_is_clean_without_having_been_read(shipped):
    with pytest.raises(ValueError, match="cannot be clean"):
        shipped.scan_text("See you at noon.").model_copy(update={"status": "partial"})
