"""Scans of one film with the default detector alone, and with each named model beside it.

python benchmarks/model_speed.py FILM MODEL...
"""

import sys

from common import FIGLEAF, measure, print_table

import figleaf


def row(film: str, duration: float, model: str | None) -> tuple:
    seconds, megabytes = measure([FIGLEAF, "scan", film, *(["--model", model] if model else [])])
    return model or "None", f"{seconds:.1f}", f"{duration / seconds:.1f}", round(megabytes)


if __name__ == "__main__":
    film, *models = sys.argv[1:]
    duration = figleaf.scan(film, effort="quick").duration
    print_table(
        ("Model", "Seconds", "Times real time", "Peak MB"),
        (row(film, duration, it) for it in [None, *models]),
    )
