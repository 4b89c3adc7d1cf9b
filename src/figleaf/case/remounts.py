"""Knows a disk or folder again when it turns up at another path."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Collection
from pathlib import PurePath

from figleaf.case.rows import as_blob, as_text, own_stamp, within
from figleaf.fileio import stamp_of, status_of

Sample = dict[str, str]
"""The stamps of some files, by their path from the source."""

_SAMPLE_SIZE = 100
# A copy keeps sizes and times of modification, but so does a second computer's system folder.
_SHARE_SAME, _SHARE_COPIED = 0.5, 0.9


def follow_moves(database: sqlite3.Connection, named: Collection[str]) -> dict[str, str]:
    """Moves the results of each source that has left its place and is now at a named one."""
    sources = [as_text(row[0]) for row in database.execute("SELECT location FROM sources")]
    samples = {source: sample for source in sources if (sample := _sample(database, source))}
    left = {source: each for source, each in samples.items() if not _is_at(source, each)}
    by_name: dict[str, list[str]] = defaultdict(list)
    for source, sample in left.items():
        by_name[PurePath(source).name if "" in sample else ""].append(source)
    moves: dict[str, str] = {}
    for place in named if left else ():
        if place in samples and place not in left:
            continue
        candidates = by_name["" if os.path.isdir(place) else PurePath(place).name]  # noqa: PTH112
        if found := next((one for one in candidates if _is_at(place, left[one])), None):
            moves[found] = place
            candidates.remove(found)
    # By way of places that no file has, since two disks may have changed places.
    for number, old in enumerate(sorted(moves, key=len, reverse=True)):
        _move(database, old, f"moving-{number}")
    for number, old in enumerate(sorted(moves, key=len, reverse=True)):
        _move(database, f"moving-{number}", moves[old])
    return moves


def _sample(database: sqlite3.Connection, source: str) -> Sample:
    inside, values = within("location", source)
    places = f"SELECT id FROM files WHERE {inside} AND member = x'' AND retired = 0"
    rows = database.execute(
        f"SELECT location, stamp FROM files WHERE stamp != '' AND id IN "
        f"({places} ORDER BY id * 2654435761 % 4294967296 LIMIT {_SAMPLE_SIZE})",
        values,
    )
    start = len(source.rstrip(os.sep))
    return {as_text(location)[start:]: own_stamp(stamp) for location, stamp in rows}


def _is_at(place: str, sample: Sample) -> bool:
    same = copied = 0
    for rest, stamp in sample.items():
        try:
            now = stamp_of(status_of(place + rest))
        except OSError:
            continue
        same += now == stamp
        copied += now.split()[:2] == stamp.split()[:2]
    return same >= _SHARE_SAME * len(sample) or copied >= _SHARE_COPIED * len(sample)


def _move(database: sqlite3.Connection, old: str, new: str) -> None:
    old, new = old.rstrip(os.sep), new.rstrip(os.sep)
    inside, values = within("location", old or os.sep)
    values = [as_blob(new), len(as_blob(old)) + 1, *values]  # type: ignore[list-item]
    moved = "CAST(? || substr(location, ?) AS BLOB)"
    database.execute(
        "UPDATE files SET retired = id WHERE retired = 0 AND (location, member) IN "
        f"(SELECT {moved}, member FROM files WHERE {inside})",
        values,
    )
    database.execute(f"UPDATE files SET location = {moved} WHERE {inside}", values)
    database.execute(f"UPDATE OR REPLACE sources SET location = {moved} WHERE {inside}", values)
