"""Opens ONNX Runtime sessions, and turns a model file's faults into one plain message."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnxruntime as ort

from figleaf.errors import SetupError

Provider = tuple[str, dict[str, str]]
CPU: Provider = ("CPUExecutionProvider", {})


def open_session(path: Path, provider: Provider = CPU, threads: int = 1) -> Any:
    """One thread by default, since callers bring their own."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # its faults are raised as well as logged
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return ort.InferenceSession(path, options, providers=[provider], enable_fallback=False)


@contextmanager
def loading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except Exception as error:  # the libraries have no common base for their errors
        raise SetupError(f"cannot load {path}: {' '.join(str(error).split())}") from error
