"""Builds the inputs of speed.py from public media, once."""

import random
import struct
from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import cycle, islice, product
from pathlib import Path

import av
import numpy as np
from common import STAND_INS, labelled_texts, media_in, write_table
from footage import CODECS, RATE, at_full_rate, cut, encode, is_wide_hd
from PIL import Image, ImageOps

import figleaf

TEN_MINUTES = 600
# Each has its size, the seconds of its reel, and how often the reel is repeated.
SIZES = {
    "360p": ((640, 360), 40, 15),
    "720p": ((1280, 720), 40, 6),
    "1080p": ((1920, 1080), 20, 6),
    "4K": ((3840, 2160), 10, 4),
}
CLIP_SHAPES = ((640, 360), (360, 640), (480, 480), (480, 360), (320, 240), (432, 540), (854, 356))
PHOTO_SETS = {"thumbnails": (160, 2000), "web": (1200, 1000), "camera": (4000, 300)}


class Inputs:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work, self._clips = data, work, media_in(data / "clips")
        work.mkdir(parents=True, exist_ok=True)

    def _once(self, name: str, build: Callable[[Path], object]) -> Path:
        if not (path := self.work / name).exists():
            build(draft := path.with_name(f"draft-{name}"))
            draft.rename(path)
        return path

    def film(self, name: str = "wide", seconds: int = TEN_MINUTES) -> Path:
        """720p H.264: `wide` footage, `faces` throughout, or `mixed` shapes between bars."""
        pictures = {
            "wide": at_full_rate(filter(is_wide_hd, self._clips), 15),
            "faces": at_full_rate(filter(self._is_all_face, self._clips), 10),
            "mixed": at_full_rate(self._clips, 3, bars=True),
        }[name]
        reel = self._once(f"{name}-reel.mp4", lambda out: encode(pictures, out))
        return self._once(f"{name}-{seconds}.mp4", lambda out: cut(reel, out, 0, seconds))

    def _is_all_face(self, clip: Path) -> bool:
        """Both as it is and once cropped."""
        scan = figleaf.Scanner(STAND_INS["faces"]).scan
        return (scan(clip).flagged_share or 0) >= 0.98 and scan(
            encode(at_full_rate([clip], 10), self.work / "trial.mp4")
        ).flagged_share > 0.98

    def coded(self, codec: str, name: str) -> tuple[Path, Path, int]:
        """The repeated reel, the reel, and the number of repeats."""
        size, seconds, laps = SIZES[name]

        def write(out: Path) -> None:
            clips = list(filter(is_wide_hd, self._clips))
            random.Random(name).shuffle(clips)
            pictures = islice(at_full_rate(clips, min(5, seconds / 4)), seconds * RATE)
            faster = {"preset": "veryfast"} if codec == "H.264" and size[0] > 1280 else {}
            encode(pictures, out, codec, size, g=str(5 * RATE), **faster)

        reel = self._once(f"{codec}-{name}-reel.mp4", write)
        whole = self._once(f"{codec}-{name}.mp4", lambda out: cut(reel, out, 0, seconds * laps))
        return whole, reel, laps

    def short_clips(self, count: int = 1000) -> Path:
        def write(folder: Path) -> None:
            folder.mkdir(exist_ok=True)
            chance = random.Random(0)
            for first, clip in enumerate(self._clips):
                pictures = list(islice(_small_frames(clip), 10 * RATE))
                for number in range(first, count, len(self._clips)):
                    size, length = chance.choice(CLIP_SHAPES), chance.randint(RATE, 3 * RATE)
                    start = chance.randrange(len(pictures))
                    part = islice(cycle(pictures + pictures[::-1]), start, start + length)
                    cropped = (_cropped(it, size[0] / size[1]) for it in part)
                    encode(cropped, folder / f"{number:04}.mp4", size=size, preset="veryfast")

        return self._once("clips", write)

    def photos(self, name: str) -> Path:
        """Enlarged photos get a sensor's noise, so that they weigh what real ones do."""
        side, count = PHOTO_SETS[name]

        def write(folder: Path) -> None:
            folder.mkdir(exist_ok=True)
            noise = np.random.default_rng(0).normal(0, 3, (side, side, 1)).round().astype(np.int16)
            sources = cycle(media_in(self.data / "photos"))
            for number, path in enumerate(islice(sources, count)):
                photo = Image.open(path).convert("RGB")
                shape = (side, side * 3 // 4)[:: 1 if photo.width >= photo.height else -1]
                pixels = np.asarray(ImageOps.fit(photo, shape)) + noise[: shape[1], : shape[0]]
                Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
                    folder / f"{number:04}.jpg",
                    quality=93 if name == "camera" else 80,
                    comment=str(number),
                )

        return self._once(name, write)

    def with_thumbnails(self, name: str) -> Path:
        """Those photos, each with an EXIF thumbnail as a camera writes it."""

        def write(folder: Path) -> None:
            folder.mkdir(exist_ok=True)
            for path in media_in(self.photos(name)):
                with Image.open(path) as photo:
                    photo.thumbnail((160, 160))
                    photo.save(small := BytesIO(), "JPEG", quality=80)
                # An empty first directory, and a second that says where the thumbnail is.
                fields = (8, 0, 14, 2, 0x201, 4, 1, 44, 0x202, 4, 1, small.tell(), 0)
                exif = b"Exif\0\0II*\0" + struct.pack("<IHIHHHIIHHIII", *fields) + small.getvalue()
                segment = b"\xff\xd8\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif
                (folder / path.name).write_bytes(segment + path.read_bytes()[2:])

        return self._once(f"{name}-with-thumbnails", write)

    def posts(self, count: int) -> Path:
        def write(out: Path) -> None:
            texts = [
                " ".join(it["text"].split()[:18]) for it in labelled_texts(self.data / "text/dev")
            ]
            # Moderations refuse a whole request for one text that cannot be judged.
            results = figleaf.Scanner().scan_texts(texts)
            rows = [[text] for text, it in zip(texts, results, strict=True) if it.status == "ok"]
            write_table(out, [["text"], *islice(cycle(rows), count)])

        return self._once(f"posts-{count}.csv", write)

    def every_coded(self) -> Iterator[tuple[str, tuple[Path, Path, int]]]:
        return ((f"{it} {size}", self.coded(it, size)) for size, it in product(SIZES, CODECS))


def _small_frames(clip: Path) -> Iterator[np.ndarray]:
    with av.open(clip) as container:
        for frame in container.decode(video=0):
            width, height = (
                it * 720 // max(frame.width, frame.height) for it in (frame.width, frame.height)
            )
            yield frame.to_ndarray(width=width, height=height, format="rgb24")


def _cropped(pixels: np.ndarray, aspect: float) -> np.ndarray:
    height, width = pixels.shape[:2]
    across, down = min(width, round(height * aspect)), min(height, round(width / aspect))
    left, top = (width - across) // 2, (height - down) // 3
    return np.ascontiguousarray(pixels[top : top + down, left : left + across])
