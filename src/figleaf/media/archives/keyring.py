"""The order in which known passwords are tried on one archive, and when to stop."""

from collections.abc import Callable, Iterator, Sequence

from figleaf.media.containers.members import encrypted
from figleaf.media.errors import NotMedia
from figleaf.passwords import Password

_LEAST_ROUNDS = 4


class Keyring:
    def __init__(self, passwords: Sequence[Password], report: Callable[[], None]) -> None:
        self._passwords, self._report = passwords, report
        self._misses, self._were_all_tried = 0, False
        self.proven: list[Password] = []
        """Those that have worked, the latest first."""

    def candidates(self, spare_attempts: int) -> Iterator[Password]:
        """For one file. Once `spare_attempts` have been spent on files that nothing opened, the
        whole list is tried only each time that the number of such files has doubled."""
        proven, misses = list(self.proven), self._misses
        self._were_all_tried = (
            misses < _LEAST_ROUNDS
            or misses * len(self._passwords) < spare_attempts
            or misses.bit_count() == 1
        )
        yield from proven
        known = {password.text for password in proven}
        for password in self._passwords if self._were_all_tried else ():
            if password.text not in known:
                self._report()
                yield password
        self._misses += 1

    def worked(self, password: Password) -> None:
        self.proven = [password, *(it for it in self.proven if it is not password)]

    def refusal(self) -> NotMedia:
        """For the file whose candidates have just failed."""
        return encrypted(bool(self._passwords)) if self._were_all_tried else not_all_tried()


def not_all_tried() -> NotMedia:
    reason = "the given passwords failed on so many of its files that not all were tried on each"
    return NotMedia(f"in an encrypted archive: {reason}", "encrypted")
