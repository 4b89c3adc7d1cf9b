"""What a watch and its decoding process say to each other. Each connection's times begin at 0."""

from typing import NamedTuple

from figleaf.media.picture import Area
from figleaf.media.stream.addresses import StreamAddress
from figleaf.media.stream.connection import Cue, Opened, Unwatched
from figleaf.media.stream.decode import Gap


class Connect(NamedTuple):
    address: StreamAddress
    certificates: str
    needs_every_sample: bool
    resume_after: float | None
    """For a source that is read again after a crash."""


class Render(NamedTuple):
    """The answer is the pixels."""

    picture: int
    area: Area
    scale: float


class Next(NamedTuple):
    pictures_in_use: list[int]


class NewFrame(NamedTuple):
    """The decoder then answers `Render` until it is told `Next`."""

    track: int
    start: float
    end: float
    picture: int
    size: tuple[int, int]


class Status(NamedTuple):
    """Sent when the load changes, and often enough to show that the decoder has not hung."""

    lag: float
    stride: int
    is_whole: bool
    """Whether every track is being decoded, with no gap begun."""
    is_dropping: bool
    longest_burst: float
    """HLS comes in segments, and is silent for as long as one lasts."""
    packet_time: float


class Closing(NamedTuple):
    """Of one connection."""

    reason: str | None
    """None if the source came to its end."""
    is_final: bool = False
    is_refused: bool = False
    """Whether the server's certificate was."""


Report = Opened | NewFrame | Cue | Gap | Unwatched | Status | Closing
