"""Lists the files under some paths, accounting for whatever cannot be listed."""

import os
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from figleaf.results import Provenance, Result, Status


class Entry(NamedTuple):
    path: str
    size: int = 0
    problem: tuple[Status, str] | None = None
    """Why it is not to be opened."""

    @property
    def work(self) -> int:
        """For estimating the time left: a look at any file costs about as much as these bytes."""
        return self.size + 100_000

    def refusal(self, provenance: Provenance) -> Result | None:
        return None if self.problem is None else self.unjudged(*self.problem, provenance)

    def unjudged(self, status: Status, reason: str, provenance: Provenance) -> Result:
        return Result(
            path=self.path, kind="other", status=status, reason=reason, provenance=provenance
        )


def walk(paths: Iterable[str]) -> Iterator[Entry]:
    """Each file once, in order of name. A link is followed only if it is one of `paths`:
    on a mounted disk, a link may lead out to the examiner's own files."""
    named = {os.path.realpath(path): path for path in reversed(list(paths))}
    for real_path, path in reversed(named.items()):
        stack = [(path, real_path)]
        while stack:
            path, real_path = stack.pop()
            try:
                info = os.lstat(real_path)
                if stat.S_ISLNK(info.st_mode):
                    yield Entry(path, problem=("skipped", "a symbolic link, which is not followed"))
                elif not stat.S_ISDIR(info.st_mode):
                    yield Entry(path, info.st_size)
                else:
                    for name in sorted(os.listdir(real_path), reverse=True):  # noqa: PTH208
                        inner = os.path.join(real_path, name)  # noqa: PTH118
                        if inner not in named:
                            stack.append((os.path.join(path, name), inner))  # noqa: PTH118
            except OSError as error:
                yield Entry(path, problem=("error", f"cannot be read: {error.strerror}"))
