"""Every feature through each of its interfaces, beside the baseline loop and decoding alone.

Commands and Python are timed as whole processes, start-up included. HTTP goes to a warm server.
"""

import argparse
from pathlib import Path

from common import print_table
from feature_races import FeatureRaces
from inputs import Inputs
from racing import HEADER, rows_of
from scan_races import ScanRaces


def main() -> None:
    kinds = (ScanRaces, FeatureRaces)
    parts = {name: kind for kind in kinds for name in vars(kind) if not name.startswith("_")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with clips, photos, actions and text/dev")
    parser.add_argument("work", type=Path, help="where the inputs are built and kept")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--runs", type=int, default=1, help="to take the median of")
    arguments = parser.parse_args()
    inputs = Inputs(arguments.data, arguments.work)
    for part in arguments.parts or parts:
        every = getattr(parts[part](inputs), part)()
        print_table(HEADER, (row for race in every for row in rows_of(race, arguments.runs)))


if __name__ == "__main__":
    main()
