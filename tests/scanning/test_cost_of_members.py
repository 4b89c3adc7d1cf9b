"""The pictures in a file cost no more than its size warrants."""

import base64
import io
import math

import pytest
from container_support import CUP_JPEG, FACE_JPEG, zipped
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from support import CUP, FACE, FACES, film, write_video

import figleaf
from figleaf.media.containers import members
from figleaf.media.containers.members import ExpansionBudget
from figleaf.media.errors import Unreadable
from figleaf.scanning.scorers.detector import DetectorScorer


def png(image, comment=""):
    (info := PngInfo()).add_text("Comment", comment)
    image.save(file := io.BytesIO(), "PNG", pnginfo=info)
    return file.getvalue()


def fits(budget, *sizes):
    try:
        budget.spend_decoding(sizes)
    except Unreadable:
        return False
    return True


def budget_of(size):
    return ExpansionBudget(size, lambda _: None)


@pytest.fixture
def model_runs(monkeypatch):
    runs, predict = [], DetectorScorer.predict
    monkeypatch.setattr(DetectorScorer, "predict", lambda *it: runs.append(1) or predict(*it))
    return runs


@pytest.mark.slow
@pytest.mark.parametrize("is_zip", [False, True])
def test_vast_pictures_in_a_small_file_are_refused_and_the_rest_is_judged(scan, model_runs, is_zip):
    blank = png(Image.new("1", (15_000, 15_000)))
    files = {f"{n}.png": blank for n in range(12)} | {"face.jpg": FACE_JPEG}
    result = scan(zipped(files) if is_zip else CUP_JPEG + b"".join(files.values()))
    assert (result.status, result.flagged) == ("partial", True) and len(model_runs) <= 5
    assert sum("too large: with it" in (it.reason or "") for it in result.files) >= 9


def test_the_same_members_are_refused_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(
        members, "FREE_PIXELS", 5 * math.prod(Image.open(io.BytesIO(CUP_JPEG)).size) // 16
    )
    monkeypatch.setattr(members, "PIXELS_A_BYTE", 0)
    pair = zipped({"a.jpg": CUP_JPEG, "b.jpg": CUP_JPEG})
    data, scanner = (
        zipped({"a.jpg": CUP_JPEG} | {f"{n}.zip": pair for n in range(3)}),
        figleaf.Scanner(FACES),
    )
    one, many = (scanner.scan(data, threads=n) for n in (1, 4))
    refused = [it.path for it in one.files if "too large" in (it.reason or "")]
    assert one == many and refused == ["!/2.zip!/a.jpg", "!/2.zip!/b.jpg"]


@pytest.mark.parametrize(
    ("count", "size", "bytes_each"),
    [
        (1, (16_320, 12_240, 1), 25_000),
        (500, (16_320, 12_240, 1), 5_000_000),
        (5000, (4961, 7016, 1), 10_000),  # A4 at 600 dpi
        (5000, (2480, 3508, 1), 1500),
        (5000, (5120, 2880, 1), 5000),
        (100, (1920, 1080, 1000), 500_000),
    ],
)
def test_photos_scans_and_screenshots_fit(count, size, bytes_each):
    budget = budget_of(count * bytes_each)
    assert all(fits(budget, size) for _ in range(count))


@given(st.lists(st.lists(st.integers(1, 15_000), max_size=5)), st.integers(0, 10**6))
def test_sharing_changes_nothing_of_what_fits(groups, size):
    def scan(budget, sides):
        return [fits(budget, (side, side, 1)) for side in sides]

    alone, owner = budget_of(size), budget_of(size)
    for sides in groups:
        outcome = scan(other := budget_of(0), sides)
        if not ((usage := other.usage()) and owner.absorb(usage)):
            outcome = scan(owner, sides)
        assert outcome == scan(alone, sides)


def test_equal_pictures_share_a_model_run_and_specks_need_none(scan, model_runs):
    equal = [png(Image.fromarray(FACE), str(n)) for n in range(5)]
    specks = [png(Image.new("L", (8, 8), n)) for n in range(50)]
    result = scan(CUP_JPEG + b"".join(equal + specks), threads=1)
    assert [it.flagged for it in result.files] == [True] * 5 and len(model_runs) == 2


def test_a_speck_that_holds_a_picture_is_still_opened(scan):
    Image.fromarray(FACE).resize((160, 96)).save(small := io.BytesIO(), "JPEG", quality=40)
    speck = png(Image.new("L", (1, 1)), base64.b64encode(small.getvalue()).decode())
    assert len(speck) < 4096 and scan(CUP_JPEG + speck).flagged


@pytest.mark.parametrize(
    ("thumbnail", "is_flagged"), [(CUP_JPEG, False), (FACE_JPEG, True)], ids=["cup", "face"]
)
def test_a_videos_xmp_thumbnail_is_listed_unless_it_is_clean(scan, tmp_path, thumbnail, is_flagged):
    video = write_video(tmp_path / "a.mp4", film((CUP, 0.25))).read_bytes()
    box = b"uuid" + bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
    box += b"<xmpGImg:image>" + base64.b64encode(thumbnail) + b"</xmpGImg:image>"
    result = scan(video + (len(box) + 4).to_bytes(4) + box)
    assert (result.flagged, result.members) == (is_flagged, 1 if is_flagged else None)
