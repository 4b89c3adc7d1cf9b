"""The one object behind every way of calling figleaf."""

import math
import os

from figleaf.media.contents import Contents, Progress
from figleaf.media.faults import NotMedia, Unreadable, describe
from figleaf.media.opening import Source, open_source
from figleaf.media.sampling import Sampling
from figleaf.models.cards import default_detector
from figleaf.models.detector import Detector
from figleaf.models.runtimes import load_network
from figleaf.policy import Policy
from figleaf.results import ModelId, Provenance, Result
from figleaf.scanning.judge import Judge
from figleaf.scanning.stills import scan_stills
from figleaf.scanning.tracks import scan_track
from figleaf.scanning.verdict import Fields, image_verdict, video_verdict
from figleaf.settings import Effort, Precision, Runtime, choose, effort_and_rate, usable_cores
from figleaf.version import __version__

_STANDARD_STRIDE = 4  # three of the twelve ticks a second
_MOST_THREADS = 8  # each holds a decoder and its frames


class Scanner:
    """Loads the model once, then judges any number of inputs, from any number of threads.

    Raises `SetupError` if a setting, the policy or the device cannot be used.
    """

    def __init__(
        self,
        policy: Policy | str | os.PathLike[str] | None = None,
        effort: str | None = None,
        *,
        fps: float | str | None = None,
        device: str = "cpu",
        runtime: str = Runtime.AUTO,
        precision: str = Precision.AUTO,
    ) -> None:
        self.effort, rate = effort_and_rate(effort, fps)
        if not isinstance(policy, Policy):
            policy = Policy() if policy is None else Policy.load(policy)
        self.threads = min(usable_cores(), _MOST_THREADS)
        card = default_detector()
        network = load_network(
            card, device, choose(Runtime, runtime), choose(Precision, precision), self.threads
        )
        self._judge = Judge(Detector(card, network), policy)
        is_quick = self.effort is Effort.QUICK
        stride = _STANDARD_STRIDE if self.effort is Effort.STANDARD else 1
        self._sampling = Sampling(None if is_quick else rate, stride)
        self.provenance = Provenance(
            version=__version__,
            models=[ModelId(name=card.name, sha256=self._judge.detector.sha256)],
            calibrated=False,
            policy_sha256=self._judge.policy.sha256(),
            effort=self.effort.value,
            fps=None if is_quick else "all" if math.isinf(rate) else rate,
            runtime=network.runtime,
            device=device,
            precision=network.precision,
        )

    def scan(
        self, source: Source, progress: Progress | None = None, threads: int | None = None
    ) -> Result:
        """Judges a file's path, a file's bytes, or an RGB array. A bad input never raises.

        `progress` is called often with the share that has been read. `threads` limits the cores
        that a video takes; the result is the same at any number.
        """
        path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        fields: Fields = {"kind": "other", "status": "error"}
        try:
            with open_source(source, progress or _ignore) as contents:
                fields["kind"] = "video" if contents.tracks else "image"
                fields = self._judge_contents(contents, min(threads or self.threads, self.threads))
        except NotMedia as why:
            fields |= {"status": "skipped", "reason": str(why)}
        except Unreadable as why:
            fields |= {"kind": why.kind, "reason": str(why)}
        except (OSError, MemoryError) as error:
            fields["reason"] = f"cannot be read: {describe(error)}"
        except Exception as error:  # whatever one file provokes, it costs only that file
            fields["reason"] = f"cannot be judged: {type(error).__name__}: {error}"
        not_assessed = list(self._judge.detector.card.not_assessed)
        return Result(path=path, not_assessed=not_assessed, provenance=self.provenance, **fields)

    def _judge_contents(self, contents: Contents, threads: int) -> Fields:
        tracks = [
            (scan_track(track, self._sampling, self._judge, threads), track)
            for track in contents.tracks
        ]
        stills = scan_stills(contents.stills, self._judge)
        if tracks:
            return video_verdict(tracks, stills, contents.losses, self._judge.policy)
        return image_verdict(stills, contents.losses)


def _ignore(share: float) -> None:
    pass
