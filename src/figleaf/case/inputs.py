"""Tells whether a path is part of a case or of what it was made from, under any name."""

import os
import sqlite3
import stat
from contextlib import suppress
from pathlib import Path

from figleaf.case.database import files_of
from figleaf.case.rows import Rows, as_blob, as_text
from figleaf.fileio import open_regular, sha256_of, status_of


def role_in_case(database: sqlite3.Connection, case: str, path: str) -> str | None:
    """Such as "evidence in the case", or None if the case has nothing to do with it."""
    real = os.path.realpath(path)
    if any(_is_same_place(real, own) for own in files_of(case)):
        return "the case itself"
    if _is_evidence(database, real):
        return "evidence in the case"
    for run in Rows(database).runs():
        named = [(each["path"], "a hash set") for each in run["hash_sets"]]
        named += [(run["policy_file"], "a policy")] if run["policy_file"] else []
        named += [(run["password_file"], "a file of passwords")] if run["password_file"] else []
        named += [(folder, "part of a model") for folder in run.get("model_folders", ())]
        for name, role in named:
            if _is_or_holds(Path(run["folder"], name), real):
                return f"{role} that the case was scanned with"
    return None


def _is_evidence(database: sqlite3.Connection, real: str) -> bool:
    if database.execute("SELECT 1 FROM files WHERE location = ?", [as_blob(real)]).fetchone():
        return True  # even if it is gone, since a later scan would take the output for it
    try:
        info = status_of(real)
    except OSError:
        return False
    if not stat.S_ISREG(info.st_mode):
        return False
    unfinished = database.execute("SELECT location FROM sources WHERE NOT is_finished")
    if any(_is_or_holds(Path(as_text(source)), real) for (source,) in unfinished):
        return True  # which the scan may not have come to
    size, name, hashes = f"{info.st_size} ", Path(real).name.casefold(), set()
    for blob, stamp, sha256 in database.execute(
        "SELECT location, stamp, sha256 FROM files WHERE member = x''"
    ):
        location, is_as_large = as_text(blob), stamp.startswith(size)
        if is_as_large or info.st_nlink > 1 or location.casefold().endswith(name):
            with suppress(OSError):
                if os.path.samestat(info, status_of(location)):
                    return True
        if is_as_large and sha256 and info.st_size:
            hashes.add(sha256.hex())
    with suppress(OSError):  # it may have moved since the scan, or be mounted elsewhere
        if hashes and (file := open_regular(real)):
            with file:
                return sha256_of(file) in hashes
    return False


def _is_same_place(one: str, other: str) -> bool:
    """A side file of the case may not be there just now, and a disk may ignore letter case."""
    with suppress(OSError):
        return Path(one).samefile(other)
    return one.casefold() == other.casefold()


def _is_or_holds(place: Path, real: str) -> bool:
    """Only for a file that exists. A pipe's name, such as /dev/stdin, holds none."""
    with suppress(OSError):
        path = Path(real)
        return path.is_file() and any(map(place.samefile, (path, *path.parents)))
    return False
