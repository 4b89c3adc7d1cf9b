"""Folders of small files, no two of them the same."""

import random
from pathlib import Path

from common import media_in
from PIL import Image

_WORDS = "the a we they walked met saw bought garden train letter friend Monday early again new"
_FILES_A_FOLDER = 500


def small_files(root: Path, photos: Path, count: int, only_pictures: bool = False) -> Path:
    """Half are thumbnails, a quarter notes and a quarter binary. An earlier one is reused."""
    tree = root / f"{'pictures' if only_pictures else 'mixed'}-{count}"
    if tree.exists():
        return tree
    chance, draft = random.Random(count), tree.with_suffix(".draft")
    sources = [Image.open(path).convert("RGB").resize((240, 180)) for path in media_in(photos)]
    for number in range(count):
        path = draft / str(number // _FILES_A_FOLDER) / str(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        if only_pictures or number % 2:
            x, y = chance.randrange(80), chance.randrange(60)
            thumbnail = chance.choice(sources).crop((x, y, x + 160, y + 120))
            thumbnail.save(path.with_suffix(".jpg"), comment=str(number))
        elif number % 4:
            path.with_suffix(".txt").write_text(" ".join(chance.choices(_WORDS.split(), k=60)))
        else:
            path.with_suffix(".dat").write_bytes(b"\0\1\2\3" + chance.randbytes(4000))
    return draft.rename(tree)
