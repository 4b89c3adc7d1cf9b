"""What a scan of files asks of whoever keeps its records."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from figleaf.results import Alert, Result

CHANGED = "changed while it was read"


class Digests(NamedTuple):
    md5: str
    sha1: str
    sha256: str


class Listing(NamedTuple):
    """What the hash sets say of a file."""

    alerts: list[Alert]
    ignored_by: str | None


class Query(NamedTuple):
    digests: Digests
    content: bytes | None
    """The same for all files that must get the same verdict; None if it is not to be shared."""
    is_worth_waiting: bool
    """For another worker that is judging the same content."""


class CacheEntry(NamedTuple):
    listing: Listing
    verdict: Result | None


class Finding(NamedTuple):
    origin: int
    """Which of the files that were handed in it is, or is inside."""
    result: Result
    is_member: bool = False
    content: bytes | None = None
    """Given if identical files may share this verdict."""
    beside: Mapping[str, str] = {}
    """The stamps of other files in its folder, by name, on which the result depends."""


class ScanHooks:
    """This one keeps no records."""

    wants_digests = False
    wants_one_at_a_time = False

    def progress(self, share: float) -> None:
        """Called often, from any thread."""

    def recall(self, queries: list[Query]) -> list[CacheEntry]:
        """All that was asked about before has been dealt with by now."""
        return [CacheEntry(Listing([], None), None)] * len(queries)

    def enter(self, path: str | None, is_container: bool) -> str | None:
        """Called before a container or a member is read. Gives a reason if it must not be."""
        return None

    def offer(self, count: int) -> int:
        """How many of these members idle workers will take. Any must be handed over next."""
        return 0

    def hand_over(self, members: Sequence[object]) -> None:
        raise NotImplementedError

    def collect(self) -> Sequence[object]:
        """Waits for the outcome of each member that was last handed over."""
        raise NotImplementedError
