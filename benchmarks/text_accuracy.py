"""What a text model finds and falsely flags, by source and by kind of text."""

import argparse
from pathlib import Path

import numpy as np
from common import labelled_texts, print_table
from sklearn.metrics import average_precision_score

import figleaf

RESAMPLES = 1000


def average_precision(labels: np.ndarray, scores: np.ndarray) -> str:
    """With the range that holds 95% of bootstrap resamples."""
    if not labels.any():
        return ""
    draws = np.random.default_rng(0).integers(len(labels), size=(RESAMPLES, len(labels)))
    resampled = [average_precision_score(labels[draw], scores[draw]) for draw in draws]
    low, high = np.quantile(resampled, [0.025, 0.975])
    return f"{average_precision_score(labels, scores):.3f} ({low:.2f}-{high:.2f})"


def share(marks: np.ndarray) -> str:
    return f"{marks.mean():.1%} ({marks.sum():,} of {len(marks):,})" if len(marks) else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    rows = labelled_texts(arguments.texts)
    results = figleaf.Scanner(model=arguments.model).scan_texts([row["text"] for row in rows])
    labels, sources, kinds = (
        np.array([r[key] for r in rows]) for key in ("label", "source", "kind")
    )
    # A text that was skipped counts as not found.
    scores = np.array([result.score or 0.0 for result in results])
    flagged = np.array([result.flagged is True for result in results])
    unjudged = np.array([result.flagged is None for result in results])
    print_table(
        ["Source", "Average precision", "Positives found", "Negatives flagged", "Not judged"],
        [
            (
                source,
                average_precision(labels[own], scores[own]),
                share(flagged[own & (labels == 1)]),
                share(flagged[own & (labels == 0)]),
                unjudged[own].sum(),
            )
            for source in np.unique(sources)
            for own in [sources == source]
        ],
    )
    print_table(
        ["Kind", "Flagged"],
        [(kind.removeprefix("hard:"), share(flagged[kinds == kind])) for kind in np.unique(kinds)],
    )


if __name__ == "__main__":
    main()
