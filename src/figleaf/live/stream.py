"""Watches one source: decodes what arrives, shows it to the models, and says how it is going."""

import threading
import time
from collections.abc import Callable
from typing import Any

from figleaf.live.events import Event, Kind
from figleaf.live.followers import follower_of
from figleaf.live.pacing import CAUGHT_UP_LAG, DROPPING_LAG, Pace
from figleaf.live.receiving import Closing, Receiver
from figleaf.media.faults import Unreadable, describe
from figleaf.media.live.addresses import Address
from figleaf.media.live.connections import Arrival
from figleaf.media.picture import Picture
from figleaf.media.sampling import Frame, Grid
from figleaf.scanning.scanner import Scanner
from figleaf.settings import FULL_RATE

HEARTBEAT_SECONDS, STALL_SECONDS = 5.0, 5.0
_POLL_SECONDS = 0.1
_LONGEST_STEP = 1.1  # between two frames; cameras send at least one a second
_MOST_STALL_SECONDS = 20.0
_GRID = Grid(FULL_RATE)


class StreamWatch:
    def __init__(
        self, address: Address, number: int, scanner: Scanner, tell: Callable[[Event], None]
    ) -> None:
        self._address, self._number, self._scanner, self._tell = address, number, scanner, tell
        self._followers = [follower_of(scorer) for scorer in scanner.panel.scorers]
        self._needs_every_tick = any(scorer.rate for scorer in scanner.panel.scorers)
        self._pace, self._told_stride = Pace(), 1
        self._offset: float | None = None  # of this connection's clock
        self._until = 0.0  # the stream's time up to which it has been watched
        self._is_watching = self._is_stalled = self._is_dropping = self._has_begun = False
        self._loss: str | None = None
        self._seen_at = self._beat_at = time.monotonic()
        self._looks, self._dropped_until = 0, 0.0
        self._burst_from = self._longest_burst = 0.0

    def run(self, retries: int | None, stopping: threading.Event) -> None:
        receiver = Receiver(self._address, retries, stopping)
        try:
            while not stopping.is_set():
                is_idle = receiver.is_dry
                if is_idle:
                    self._rest()
                item = receiver.take(_POLL_SECONDS)
                if isinstance(item, Arrival):
                    self._take(item)
                elif item is not None and self._close(item):
                    return
                self._check_health()
            self._break_off("the watch was stopped")
        except Exception as error:  # whatever one stream provokes, the others go on
            self._say(
                "error", reason=f"cannot be judged: {type(error).__name__}: {describe(error)}"
            )

    def _say(self, kind: Kind, at: float | None = None, **fields: Any) -> None:
        at = round(self._until if at is None else at, 3)
        self._tell(
            Event(event=kind, stream=self._address.shown, input=self._number, time=at, **fields)
        )

    def _rest(self) -> None:
        self._pace.rest()
        # HLS comes in segments, and is silent for as long as one lasts.
        self._longest_burst = max(self._longest_burst, self._until - self._burst_from)
        self._burst_from = self._until

    def _take(self, arrival: Arrival) -> None:
        if self._offset is None:
            away = time.monotonic() - self._seen_at
            self._offset = self._until + away - arrival.time if self._has_begun else 0.0
            self._pace.rest()
        self._pace.note(arrival.time)
        self._report_load()
        was_dropping = self._is_dropping
        if self._pace.lag >= DROPPING_LAG and not was_dropping:
            self._is_dropping = True
            self._lose("the machine could not keep up")
        elif was_dropping and arrival.is_key and self._pace.lag < CAUGHT_UP_LAG:
            self._is_dropping = False
        if self._is_dropping:
            self._dropped_until, self._seen_at = arrival.time + self._offset, time.monotonic()
            return
        try:
            frames = arrival.decode(
                was_dropping, self._pace.stride > 1 and not self._needs_every_tick
            )
        except Unreadable as why:
            self._loss = f"the video is damaged: {why}"
            return
        for at, picture in frames:
            self._show(at + self._offset, arrival.step, picture)

    def _show(self, at: float, step: float, picture: Callable[[], Picture]) -> None:
        if not self._is_watching:
            scanner = self._scanner
            delay = max(scorer.delay for scorer in scanner.panel.scorers)
            self._say(
                "connected",
                at,
                delay=round(delay, 2),
                provenance=scanner.provenance,
                not_assessed=scanner.not_assessed,
            )
        is_gap = at - self._until > (step if self._loss else _LONGEST_STEP)
        if is_gap:
            self._break_off(reason := self._loss or "no frames came")
            self._say("gap", at, start=round(self._until, 3), reason=reason)
        # The next frame is not waited for: this one stands for any tick since the last.
        start, end = at if is_gap else min(at, self._until), max(at + step, self._until)
        ticks = _GRID.ticks(max(start, self._until), end)
        if ticks:
            frame = Frame(max(start, self._until), end, ticks, at, picture(), at_edge=False)
            for follower in self._followers:
                follower.add(frame, self._pace.stride)
            self._announce()
        self._until, self._seen_at, self._loss = end, time.monotonic(), None
        self._is_watching = self._has_begun = True
        self._is_stalled = False

    def _announce(self, reason: str | None = None, is_over: bool = False) -> None:
        finders = [each.record for each in self._followers if each.scorer.finds_objects]
        is_quiet = not any(each.is_in_scene for each in self._followers)
        for follower in self._followers:
            for is_start, segment, is_glimpse in follower.turns(finders, is_over, is_quiet):
                found = {
                    name: getattr(segment, name)
                    for name in ("score", "severity", "objects", "source")
                }
                if follower.scorer.flags and is_start:
                    self._say("start", segment.start, **found)
                elif follower.scorer.flags:
                    self._say(
                        "end",
                        segment.end,
                        start=segment.start,
                        is_glimpse=is_glimpse,
                        reason=reason,
                        **found,
                    )

    def _break_off(self, reason: str | None) -> None:
        for follower in self._followers:
            follower.break_off()
        self._announce(reason, is_over=True)

    def _lose(self, reason: str) -> None:
        self._loss = reason
        self._break_off(reason)

    def _close(self, closing: Closing) -> bool:
        """Whether that was the last connection."""
        self._break_off(closing.reason)
        if self._is_dropping:
            self._say("gap", self._dropped_until, start=round(self._until, 3), reason=self._loss)
            self._until = self._dropped_until
        reason = closing.reason or (None if self._has_begun else self._loss or "it gave no frame")
        self._say(
            "reconnecting" if not closing.is_final else "error" if reason else "ended",
            reason=reason,
        )
        self._offset, self._loss, self._is_watching, self._is_dropping = None, reason, False, False
        return closing.is_final

    def _report_load(self) -> None:
        if (stride := self._pace.stride) != self._told_stride:
            if stride > self._told_stride:
                reason = f"looking at {FULL_RATE / stride:g} frames a second"
                self._say("overloaded", lag=round(self._pace.lag, 2), reason=reason)
            elif stride == 1:
                self._say("recovered")
            self._told_stride = stride

    def _check_health(self) -> None:
        now = time.monotonic()
        patience = min(max(STALL_SECONDS, 1.5 * self._longest_burst), _MOST_STALL_SECONDS)
        if now - self._seen_at > patience and not self._is_stalled:
            self._is_stalled = True
            self._break_off(reason := self._loss or f"no frame for {patience:.0f} s")
            self._say("stalled", reason=reason)
        if now - self._beat_at >= HEARTBEAT_SECONDS:
            looks = max(follower.looks for follower in self._followers)
            is_watching = self._is_watching and not (self._is_stalled or self._is_dropping)
            self._say(
                "heartbeat",
                is_watching=is_watching,
                looks=looks - self._looks,
                lag=round(self._pace.lag, 2),
            )
            self._beat_at, self._looks = now, looks
