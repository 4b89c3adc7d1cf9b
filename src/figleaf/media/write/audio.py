"""Writes one sound track to the copy: its own packets, or the same samples in a lossless codec."""

from fractions import Fraction
from typing import Any, cast

import av
from av.audio.stream import AudioStream
from av.container import OutputContainer

from figleaf.media.write.edits import Cuts, Unwritable
from figleaf.media.write.track_headers import add_copy_of
from figleaf.media.write.verify import AudioLog, decoded

_LONGEST_LEAD_IN = 0.2  # sound before time zero, which primes its decoder and is never heard
_JITTER = 0.005  # containers round times
# By sample format, the smallest first. FLAC, ALAC and Blu-ray keep 24 of 32 bits.
_LOSSLESS = {
    "s16": ("flac", "alac", "pcm_s16le", "pcm_bluray"),
    "s24": ("flac", "alac", "pcm_s24le", "pcm_bluray"),
    "s32": ("pcm_s32le",),
    "flt": ("pcm_f32le",),
    "dbl": ("pcm_f64le",),
}


def lossless_codecs(stream: AudioStream) -> tuple[str, ...]:
    """Those that hold every sample of it as it is decoded."""
    name = _sample_format(stream)
    is_24_bits = name == "s32" and "32" not in stream.codec.name
    return _LOSSLESS.get("s24" if is_24_bits else name, ())


def _sample_format(stream: AudioStream) -> str:
    return stream.format.packed.name.replace("u8", "s16") if stream.format else ""


class AudioWriter:
    def __init__(
        self, out: OutputContainer, source: AudioStream, codec: str | None, cuts: Cuts
    ) -> None:
        """Without a `codec`, packets are copied."""
        self._out, self._source, self._codec, self._cuts = out, source, codec, cuts
        if codec is None:
            self.stream = cast(AudioStream, add_copy_of(source, out))
        else:
            self.stream = cast(AudioStream, out.add_stream(codec, source.rate))
            self.stream.layout, name = source.layout, _sample_format(source)
            self.stream.format = next(
                it for it in self.stream.codec.audio_formats or () if it.packed.name == name
            )
        # Some packets are shorter than the millisecond that Matroska counts in.
        self._time_base = Fraction(1, source.rate or 48_000)
        self.log = AudioLog(self.stream.codec.canonical_name, source.channels, source.rate)
        self._shift = 0.0
        self._dropping_since: float | None = None
        self._latest: int | None = None
        self._next_sample: int | None = None

    def add(self, time: float, packet: "av.Packet[Any]") -> None:
        length = float((packet.duration or 0) * packet.time_base)
        if self._is_cut(time, length) or time + length < -_LONGEST_LEAD_IN:
            return
        stamp = round((time - self._shift) / self._time_base)
        if self._latest is not None and stamp <= self._latest:
            if packet.is_discard or (length and (self._latest - stamp) * self._time_base >= length):
                return  # an edit list or a join plays it twice
            stamp = self._latest + 1
        self._latest = stamp
        for frame in decoded(packet):
            start = self.log.add(frame, -self._shift)
            if self._codec:
                self._encode(start, frame)
        if not self._codec:
            packet.time_base, packet.duration = self._time_base, round(length / self._time_base)
            packet.pts = packet.dts = stamp
            packet.stream = self.stream
            self._out.mux(packet)
        self.log.has_packets = True

    def finish(self) -> None:
        if self._codec:
            for frame in self._source.codec_context.decode(None):
                self._encode(self.log.add(frame, -self._shift), frame)
            self._out.mux(self.stream.encode(None))
            if self.log.has_packets and self._next_sample is None:
                raise Unwritable("its sound cannot be decoded")

    def _is_cut(self, time: float, length: float) -> bool:
        """Whole packets are dropped, as many as keep the track within half a packet of the
        pictures. The error of one cut is made up at the next, so it never grows."""
        self._shift += time - (time if self._dropping_since is None else self._dropping_since)
        if self._cuts.removed(time) - self._shift > max(2 * length, 0.1):  # silent during a cut
            self._shift = self._cuts.removed(time)
        is_due = self._cuts.removed(time + length) - self._shift > length / 2
        is_cut = is_due or (not length and self._cuts.holds(time))
        self._dropping_since = time if is_cut else None
        return is_cut

    def _encode(self, start: float, frame: av.AudioFrame) -> None:
        rate = self.stream.rate
        if (frame.rate, frame.layout.nb_channels) != (rate, self.stream.channels):
            raise Unwritable("its sound changes its rate or its channels in mid-film")
        is_narrowed = frame.format.packed.name == "s32" and self._codec != "pcm_s32le"
        if is_narrowed and (frame.to_ndarray() % 256).any():
            raise Unwritable(f"its sound has more bits than {self._codec} holds")
        sample = round(start * rate)
        if self._next_sample is not None and sample < self._next_sample + _JITTER * rate:
            sample = self._next_sample
        frame.pts, frame.time_base = sample, Fraction(1, rate)
        self._next_sample = sample + frame.samples
        self._out.mux(self.stream.encode(frame))
