"""What skipping samples would lose, if each of the detector's labels were the one to count.

python benchmarks/reuse.py FOLDER...
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from common import media_in, print_table

import figleaf
from figleaf.scanning.unpacking import item_named
from figleaf.scanning.visual.sampler import CLEARLY_BELOW, most_deferred, shows_nothing_new
from figleaf.scanning.visual.video import collect

STRIDES = {"standard": 4, "thorough": 1}


def main(folders: list[Path]) -> None:
    [scorer] = figleaf.Scanner()._pipeline.ensemble.frame_scorers
    threshold = scorer.model.config.threshold
    never = np.full(len(scorer.model.labels), 2, np.float32)

    def sample(frame) -> tuple:
        views = scorer.views(frame.picture)
        return np.max(
            [scorer.detector.detect(it.pixels, never).peaks for it in views], axis=0
        ), views

    totals = {effort: np.zeros(4) for effort in STRIDES}
    for clip in (it for folder in folders for it in media_in(folder)):
        samples = collect(item_named(str(clip)).contents().tracks[0], 12, sample, threads=2)[1]
        for effort, stride in STRIDES.items():
            coarse, step = samples[::stride], most_deferred(stride) + 1
            for first, offset in product(range(len(coarse) - step), range(1, step)):
                before, now, after = coarse[first], coarse[first + offset], coarse[first + step]
                is_quiet = np.maximum(before[0], after[0]) < CLEARLY_BELOW * threshold
                is_skipped = is_quiet & shows_nothing_new(before[1], now[1], after[1])
                detected = now[0] >= threshold
                totals[effort] += (
                    len(detected),
                    is_skipped.sum(),
                    detected.sum(),
                    (detected & is_skipped).sum(),
                )
    rows = [
        (effort, f"{it[1] / it[0]:.0%}", f"{it[3] / it[2]:.2%}") for effort, it in totals.items()
    ]
    print_table(
        ("Effort", "Samples that could be skipped", "Share of the detections among them"), rows
    )


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
