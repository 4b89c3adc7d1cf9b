"""Runs a detector on OpenVINO, cut in two so that only a hit pays for boxes."""

import sys
from functools import cached_property
from queue import LifoQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

from figleaf.models.cards import DetectorCard
from figleaf.models.network import Floats, Output
from figleaf.settings import Precision

# Older telemetry packages ignore the opt-out; without the package OpenVINO uses its own stub.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402


class _Engine:
    """Runs on its caller's thread. Handing work to OpenVINO's own threads costs a tenth more."""

    def __init__(self, compiled: Any) -> None:
        self.scores = compiled.create_infer_request()
        self.boxes: Any = None


class OpenVinoNetwork:
    runtime = "openvino"

    def __init__(self, card: DetectorCard, precision: Precision, threads: int) -> None:
        self._card = card
        self._core = ov.Core()
        self._model = self._core.read_model(card.path)
        self._model.reshape([1, 3, -1, -1])
        self._config = {"NUM_STREAMS": 1, "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
        self._precision = {"INFERENCE_PRECISION_HINT": "f32"} if precision is Precision.F32 else {}
        first = self._compile(self._score_stage())
        self.precision: str = first.get_property("INFERENCE_PRECISION_HINT").to_string()
        # None stands for an engine that is not built until two callers overlap.
        self._idle: LifoQueue[_Engine | None] = LifoQueue()
        for engine in [*[None] * (threads - 1), _Engine(first)]:
            self._idle.put(engine)

    def run(self, pixels: NDArray[np.uint8], thresholds: Floats) -> Output:
        engine = self._idle.get()
        try:
            engine = engine or _Engine(self._compile(self._score_stage()))
            outputs = engine.scores.infer(
                [pixels[np.newaxis]], share_inputs=True, share_outputs=True
            )
            tensors = list(outputs.values())
            logits = tensors[len(self._card.feature_tensors) :]
            best = np.max([level[0].max(axis=(1, 2)) for level in logits], axis=0)
            peaks = 1 / (1 + np.exp(-best))
            if not (peaks >= thresholds).any():
                return Output(peaks, None)
            engine.boxes = engine.boxes or self._box_stage.create_infer_request()
            return Output(peaks, engine.boxes.infer(tensors, share_inputs=True)[0][0])
        finally:
            self._idle.put(engine)

    def _compile(self, model: Any) -> Any:
        return self._core.compile_model(model, "CPU", self._config | self._precision)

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
    def _box_stage(self) -> Any:
        model = self._model.clone()
        inputs = []
        for port in self._cut(model):
            inputs.append(ov.opset13.parameter(port.get_partial_shape(), ov.Type.f32))
            for reader in port.get_target_inputs():
                reader.replace_source_output(inputs[-1].output(0))
        return self._compile(ov.Model(model.get_results(), inputs))
