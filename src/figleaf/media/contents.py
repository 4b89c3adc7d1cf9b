"""What an opened file holds, whichever library reads it."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from figleaf.media.picture import Picture
from figleaf.media.sampling import Focus, Frame, Sampling
from figleaf.media.text.passages import TextSpan

Progress = Callable[[float], None]
"""Called often, with the share of the input that has been read."""


@dataclass
class ReadErrors:
    """What could not be read."""

    reasons: list[str] = field(default_factory=list)
    spans: list[tuple[float, float]] = field(default_factory=list)

    def add(self, reason: str, span: tuple[float, float] | None = None) -> None:
        if reason not in self.reasons:
            self.reasons.append(reason)
        if span is not None and span[1] > span[0]:
            self.spans.append(span)


class Chunk(NamedTuple):
    frames: Iterable[Frame]
    focus: Focus
    threads: int = 0
    """How many like it may be read at once, on any threads; 0 if it must end before the next."""
    may_run_ahead: bool = False
    """Whether its frames are the same however far ahead they are decoded."""


class Track(Protocol):
    end: float
    """When its pictures end, counting any that are missing. Known after the last chunk."""
    duration: float
    """The length that a player shows, which sound may stretch past `end`."""

    def read_chunks(self, sampling: Sampling, split: bool) -> Generator[Chunk, None, None]:
        """In order of time. With `split`, reading one may raise `CannotSplit`."""

    def finish(self) -> None:
        """Call it once every chunk has been read, to complete the errors."""


class TextTrack(NamedTuple):
    """The words of one source, such as a text file or a subtitle track. Each span says where it
    stands: its offsets, and its times or page if it has any."""

    spans: Iterable[TextSpan]
    track: int | None = None
    packets: Sequence[tuple[int, bytes]] = ()
    """Each of a track's packets that could be read, after the offset at which its text begins.
    There are none if a packet's text depends on others."""


@dataclass
class Contents:
    """Read it once, in order: each part may use the open file. `errors` fills as it is read."""

    tracks: list[Track]
    stills: Iterable[tuple[int, Picture]]
    """Numbered pages of an image, or the cover pictures of a video."""
    errors: ReadErrors
    text_tracks: Iterable[TextTrack] = ()
    is_text: bool = False
    text_subtitles: int = 0
    picture_subtitles: int = 0
    """How many tracks of each it has. Only the first kind gives a text track."""
    captions: Iterable[TextTrack] = ()
    """Closed captions, which lie inside the frames. Numbered after the subtitle tracks."""
    not_assessed: list[str] = field(default_factory=list)
    """What else turns out to be in it that no model judges. It fills as it is read."""
