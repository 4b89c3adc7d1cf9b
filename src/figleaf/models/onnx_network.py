"""Runs a detector on ONNX Runtime: for CUDA, and for machines without OpenVINO."""

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from figleaf.errors import SetupError
from figleaf.models.cards import DetectorCard
from figleaf.models.network import Floats, Output
from figleaf.models.onnx_session import CPU, Provider, open_session

_CUDA = "CUDAExecutionProvider"


class OnnxNetwork:
    runtime = "onnxruntime"
    precision = "f32"

    def __init__(self, card: DetectorCard, gpu: int | None) -> None:
        provider = CPU if gpu is None else _cuda_provider(gpu)
        self._session = open_session(card.path, provider)
        if provider[0] not in self._session.get_providers():
            raise SetupError(f"device cuda:{gpu} did not start: are CUDA and cuDNN installed?")
        self._input = self._session.get_inputs()[0].name

    def run(self, pixels: NDArray[np.uint8], thresholds: Floats) -> Output:
        planes = np.ascontiguousarray(pixels.transpose(2, 0, 1)[np.newaxis])
        anchors = self._session.run(None, {self._input: planes / np.float32(255)})[0][0]
        peaks = anchors[4:].max(axis=1)
        return Output(peaks, (lambda: anchors) if (peaks >= thresholds).any() else None)


def _cuda_provider(gpu: int) -> Provider:
    if _CUDA not in ort.get_available_providers():
        raise SetupError(
            "device cuda is not available: it needs the onnxruntime-gpu package "
            "in place of onnxruntime, and an NVIDIA GPU"
        )
    ort.preload_dlls()
    # The default search benchmarks every new picture shape, and may choose differently each run.
    return _CUDA, {"device_id": str(gpu), "cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"}
