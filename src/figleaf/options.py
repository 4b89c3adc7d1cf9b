"""The choices that a caller makes, in a module light enough for `--help` to import."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, TypeVar

from figleaf.errors import SetupError

if TYPE_CHECKING:
    from figleaf.policy import Policy

PathName = str | os.PathLike[str]
ModelRefs = PathName | Sequence[PathName] | None

FULL_RATE = 12.0  # frames a second in the published method
BACKBONE = "timm/mobilenetv2_100.ra_in1k"
TEXT_LABEL = "SEXUAL_TEXT"
STALL_SECONDS = 60.0
KNOWN_CATEGORIES = ("0",)  # of Project VIC: files that are known to be harmless
EDL_PAD, EDL_JOIN = 0.5, 2.0
SERVICE_PORT, QUEUE, JOB_MEGABYTES = 8000, 256, 10_000
SIGNATURE_BYTES = 8192  # of a file, which tell its kind
MOST_SPARSITY = 0.95
AUDITED_FILES = 400
MOST_THREADS = 8  # of one worker: each holds a decoder and its frames
DEPTH, MOST_DEPTH = 5, 32  # levels of containers


class Effort(StrEnum):
    QUICK = "quick"
    STANDARD = "standard"
    THOROUGH = "thorough"


class Runtime(StrEnum):
    AUTO = "auto"
    OPENVINO = "openvino"
    ONNXRUNTIME = "onnxruntime"


class Precision(StrEnum):
    AUTO = "auto"
    F32 = "f32"


class Purpose(StrEnum):
    SCAN = "scan"
    REDACT = "redact"
    """Lower thresholds, and every box."""
    MEASURE = "measure"
    """A timeline at the full rate."""


class Cell(StrEnum):
    GRU = "gru"
    LSTM = "lstm"


class Direction(StrEnum):
    BOTH = "both"
    FORWARD = "forward"


class Study(StrEnum):
    VARIANTS = "variants"
    ABLATIONS = "ablations"
    SETTINGS = "settings"
    SPARSITY = "sparsity"


class Metric(StrEnum):
    ACCURACY = "accuracy"
    ROC_AUC = "roc_auc"
    AVERAGE_PRECISION = "average_precision"
    LOSS = "loss"


class Fusion(StrEnum):
    FOREST = "forest"
    BAYES = "bayes"
    MLP = "mlp"
    SVM = "svm"


class Search(StrEnum):
    QUICK = "quick"
    FULL = "full"


class ExportFormat(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"
    HTML = "html"
    EDL = "edl"
    VTT = "vtt"
    LABELS = "labels"


class Mode(StrEnum):
    FRAMES = "frames"
    BOXES = "boxes"
    CUT = "cut"


class Codec(StrEnum):
    H264 = "h264"
    HEVC = "hevc"
    VP9 = "vp9"


class Preset(StrEnum):
    ULTRAFAST = "ultrafast"
    VERYFAST = "veryfast"
    FAST = "fast"
    MEDIUM = "medium"
    SLOW = "slow"


class DecisionChoice(StrEnum):
    CONFIRMED = "confirmed"
    REJECTED = "rejected"
    UNDECIDED = "undecided"


class KindChoice(StrEnum):
    VIDEO = "video"
    IMAGE = "image"
    TEXT = "text"
    OTHER = "other"


class StatusChoice(StrEnum):
    OK = "ok"
    PARTIAL = "partial"
    SKIPPED = "skipped"
    ERROR = "error"


class Unjudged(StrEnum):
    REFUSE = "refuse"
    FLAG = "flag"
    PASS = "pass"


@dataclass(frozen=True, kw_only=True)
class ScanOptions:
    """All that a scan's results depend on, apart from its input. `Scanner` describes each."""

    policy: "Policy | PathName | None" = None
    effort: str | None = None
    model: ModelRefs = None
    alone: bool = False
    fps: float | str | None = None
    device: str = "cpu"
    runtime: str = Runtime.AUTO
    precision: str = Precision.AUTO
    depth: int = DEPTH
    passwords: PathName | None = None


Choice = TypeVar("Choice", bound=StrEnum)


def choose(choices: type[Choice], value: str) -> Choice:
    try:
        return choices(value)
    except ValueError:
        name = choices.__name__.lower()
        raise SetupError(f"unknown {name} {value!r}: use {', '.join(choices)}") from None


def effort_and_rate(effort: str | None, fps: float | str | None) -> tuple[Effort, float]:
    """The effort and its frames a second, which is infinite for every frame."""
    if fps is None:
        return choose(Effort, effort or Effort.STANDARD), FULL_RATE
    if choose(Effort, effort or Effort.THOROUGH) is not Effort.THOROUGH:
        raise SetupError(f"fps sets the rate of thorough, but the effort is {effort}")
    try:
        rate = math.inf if fps == "all" else float(fps)
    except ValueError:
        rate = math.nan
    if not rate > 0:
        raise SetupError(f"fps must be a number above 0 or 'all', not {fps!r}")
    return Effort.THOROUGH, rate


def with_password_advice(reason: str) -> str:
    """For a file that a scan could open, perhaps with a password that no case keeps."""
    return reason + "; pass --passwords with a file that has its password" * ("encrypted" in reason)


def usable_cores() -> int:
    """Those that the process may run on, or fewer under a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, cpu_quota()))


@cache
def cpu_quota(root: Path = Path("/")) -> float:
    """In cores: the least among the process's cgroups and those above them."""
    least = math.inf
    with suppress(OSError):  # only Linux has them
        for folder, files in _cgroups(root):
            with suppress(OSError, ValueError):  # no quota reads "max" in v2, and -1 in v1
                quota, period = map(int, " ".join((folder / f).read_text() for f in files).split())
                least = min(least, quota / period) if quota > 0 else least
    return least


def _cgroups(root: Path) -> Iterator[tuple[Path, tuple[str, ...]]]:
    """Each folder that may hold a quota, and the files that give it and its period."""
    # By controller, which v2 leaves blank: each mount point, and the cgroup that it shows.
    mounts = {"": {"/sys/fs/cgroup": "/"}, "cpu": {"/sys/fs/cgroup/cpu": "/"}}
    for line in os.fsdecode((root / "proc/self/mountinfo").read_bytes()).split("\n"):
        fields = line.split(" ")
        if " - cgroup2 " in line:
            mounts[""][fields[4]] = fields[3]
        elif " - cgroup " in line and "cpu" in fields[-1].split(","):
            mounts["cpu"][fields[4]] = fields[3]
    for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        for name in mounts.keys() & controllers.split(","):
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if name else ("cpu.max",)
            for mount_point, top in mounts[name].items():
                own = PurePosixPath(path)
                own = own.relative_to(top) if own.is_relative_to(top) else PurePosixPath()
                for group in (own, *own.parents):
                    yield root / mount_point.lstrip("/") / group, files
