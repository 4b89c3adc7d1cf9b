"""Opens ONNX Runtime sessions."""

from pathlib import Path
from typing import Any

import onnxruntime as ort

Provider = tuple[str, dict[str, str]]
CPU: Provider = ("CPUExecutionProvider", {})


def open_session(path: Path, provider: Provider = CPU, threads: int = 1) -> Any:
    """One thread by default, since callers bring their own."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # its faults are raised as well as logged
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return ort.InferenceSession(path, options, providers=[provider], enable_fallback=False)
