"""How small a subject can be, with faces standing in: on a busy background and on a plain one."""

import argparse
import random
from pathlib import Path

import numpy as np
from common import STAND_INS, media_in, print_table
from PIL import Image, ImageOps

import figleaf

CANVAS = (1920, 1080)
FACE_SIDES = (16, 32, 64, 96, 128, 192, 256, 320)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="some with faces, some without")
    scanner = figleaf.Scanner(STAND_INS["faces"])
    subjects, backgrounds = [], []
    for path in media_in(parser.parse_args().photos):
        result, photo = scanner.scan(path), ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        if result.score >= 0.6:
            x0, y0, x1, y1 = max(result.objects, key=lambda item: item.score).box
            side = max(x1 - x0, y1 - y0)
            around = (x0 - side, y0 - side, x1 + side, y1 + side)
            subjects.append((photo.crop(np.clip(around, 0, photo.size * 2).tolist()), side))
        elif result.score < 0.05 and len(backgrounds) < 20:
            backgrounds.append(ImageOps.fit(photo, CANVAS))
    rows, chance = [], random.Random(0)
    for wanted in FACE_SIDES:
        found = np.zeros(2)
        for subject, side in subjects:
            small = ImageOps.scale(subject, wanted / side)
            corner = [
                chance.randrange(room - size) for room, size in zip(CANVAS, small.size, strict=True)
            ]
            for number, canvas in enumerate(
                [chance.choice(backgrounds).copy(), Image.new("RGB", CANVAS)]
            ):
                canvas.paste(small, corner)
                found[number] += scanner.scan(np.asarray(canvas)).flagged
        rows.append(
            (wanted, f"{wanted / CANVAS[0]:.1%}", *(f"{n:.0f} of {len(subjects)}" for n in found))
        )
    print_table(
        ("Face, pixels", "Of the width", "Found in a scene", "Found inside plain borders"), rows
    )


if __name__ == "__main__":
    main()
