"""Runs a detector on OpenVINO, cut in two so that only a hit pays for boxes."""

import sys
import threading
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from figleaf.models.cards import DetectorCard
from figleaf.models.network import Output
from figleaf.settings import Precision

# Older telemetry packages ignore the opt-out; without the package OpenVINO uses its own stub.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402


class OpenVinoNetwork:
    runtime = "openvino"

    def __init__(self, card: DetectorCard, precision: Precision, threads: int) -> None:
        self._card = card
        self._core = ov.Core()
        self._model = self._core.read_model(card.path)
        self._model.reshape([1, 3, -1, -1])
        # One single-threaded stream for each caller keeps scores the same at any thread count.
        self._config: dict[str, Any] = {
            "NUM_STREAMS": threads,
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        if precision is Precision.F32:
            self._config["INFERENCE_PRECISION_HINT"] = "f32"
        self._scores = self._core.compile_model(self._score_stage(), "CPU", self._config)
        self.precision: str = self._scores.get_property("INFERENCE_PRECISION_HINT").to_string()
        self._requests = threading.local()

    def run(self, pixels: NDArray[np.uint8]) -> Output:
        tensors = self._infer("scores", self._scores, [pixels[np.newaxis]])
        logits = tensors[len(self._card.feature_tensors) :]
        peaks = np.max([level[0].max(axis=(1, 2)) for level in logits], axis=0)
        return Output(
            1 / (1 + np.exp(-peaks)), lambda: self._infer("boxes", self._boxes, tensors)[0][0]
        )

    def _infer(self, stage: str, compiled: Any, inputs: list[Any]) -> list[NDArray[np.float32]]:
        requests = vars(self._requests)
        if stage not in requests:
            requests[stage] = compiled.create_infer_request()
        return list(requests[stage].infer(inputs, share_inputs=True, share_outputs=True).values())

    def _cut(self, model: Any) -> list[Any]:
        ports = (port for node in model.get_ops() for port in node.outputs())
        by_name = {name: port for port in ports for name in port.get_names()}
        return [by_name[name] for name in self._card.feature_tensors + self._card.logit_tensors]

    def _score_stage(self) -> Any:
        model = self._model.clone()
        steps = ov.preprocess.PrePostProcessor(ov.Model(self._cut(model), model.get_parameters()))
        steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255.0)
        steps.input().model().set_layout(ov.Layout("NCHW"))
        return steps.build()

    @cached_property
    def _boxes(self) -> Any:
        model = self._model.clone()
        inputs = []
        for port in self._cut(model):
            inputs.append(ov.opset13.parameter(port.get_partial_shape(), ov.Type.f32))
            for reader in port.get_target_inputs():
                reader.replace_source_output(inputs[-1].output(0))
        return self._core.compile_model(ov.Model(model.get_results(), inputs), "CPU", self._config)
