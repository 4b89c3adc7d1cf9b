"""An animated image, as a video track."""

from collections.abc import Generator, Iterator

from PIL import Image

from figleaf.media import limits
from figleaf.media.contents import Chunk, Progress, ReadErrors
from figleaf.media.errors import describe
from figleaf.media.image.decode import Still
from figleaf.media.limits import refuse_over
from figleaf.media.sampling import Focus, Grid, Marks, Sampling, Shown, keep_sampled

_NO_DELAY = 0.01  # browsers take this, or less, to mean that none is given
_USUAL_DELAY = 0.1
_INSTANT = 0.002
_HELD_SECONDS = 0.5
_SPARSE_GAP = 2.0  # every frame is decoded anyway, so looks are cheap beside it


def refuse_animation(frames: int, pixels: int) -> None:
    refuse_over(limits.MAX_FRAME_PIXELS, pixels, "pixels a frame", "video")
    refuse_over(limits.MAX_ANIMATION_FRAMES, frames, "frames", "video")
    refuse_over(limits.MAX_TOTAL_PIXELS, frames * pixels, "pixels in all", "video")


class Animation:
    def __init__(
        self, image: Image.Image, count: int | None, errors: ReadErrors, progress: Progress
    ) -> None:
        """`count` is None if damage hides the number of frames."""
        self._image, self._count, self._errors, self._progress = image, count, errors, progress
        self._loop: int | None = image.info.get("loop")
        self.end = self.duration = 0.0

    def read_chunks(self, sampling: Sampling, split: bool) -> Generator[Chunk, None, None]:
        if sampling.rate is None:
            marks = Marks()
            yield Chunk(keep_sampled(self._marked_sparsely(marks), marks), Focus())
        else:
            yield Chunk(keep_sampled(self.shown(), Grid(sampling.rate)), Focus())

    def finish(self) -> None:
        self.duration = self.end

    def looping(self) -> dict[str, int]:
        """As Pillow's writers take it. A GIF that says nothing plays once."""
        return {"loop": self._loop} if self._loop is not None else {}

    def _marked_sparsely(self, marks: Marks) -> Iterator[Shown]:
        third = max(1, (self._count or 0) // 3)
        for index, shown in enumerate(self.shown()):
            is_held = index + 1 == self._count and shown.end - shown.start >= _HELD_SECONDS
            if index % third == 0 or is_held or shown.end - marks.times[-1] > _SPARSE_GAP:
                marks.times.append(shown.start)
            yield shown

    def shown(self) -> Iterator[Shown]:
        image, count = self._image, self._count or limits.MAX_ANIMATION_FRAMES + 1
        had_delay, self.end = True, 0.0
        for index in range(count):
            self._progress(index / count)
            start = self.end
            try:
                image.seek(index)
                refuse_animation(index + 1, image.width * image.height)  # a GIF's frames may grow
                image.load()
            except Exception as error:  # Pillow's readers raise nearly anything on bad bytes
                # The delays of the lost frames are lost too: assume the mean so far.
                self.end += ((self._count or index + 1) - index) * start / max(1, index)
                reason = f"the animation breaks off: {describe(error)}"
                self._errors.add(reason, (start, self.end))
                return
            delay = float(image.info.get("duration") or 0) / 1000
            has_delay = delay > _NO_DELAY
            # A lone frame without a delay takes no time here, but some viewers do show it.
            is_instant = had_delay and not has_delay
            self.end += delay if has_delay else _INSTANT if is_instant else _USUAL_DELAY
            had_delay = has_delay
            yield Shown(start, self.end, lambda: Still(image), always_kept=is_instant)
