"""Chooses the library that runs a model. What was asked for is never quietly replaced."""

import importlib.util
import re

from figleaf.errors import SetupError
from figleaf.models.cards import DetectorCard
from figleaf.models.network import Network
from figleaf.settings import Precision, Runtime


def load_network(
    card: DetectorCard, device: str, runtime: Runtime, precision: Precision, threads: int
) -> Network:
    named = re.fullmatch(r"cpu|cuda(?::(\d+))?", device)
    if named is None:
        raise SetupError(f"unknown device {device!r}: use cpu, cuda or cuda:N")
    gpu = None if device == "cpu" else int(named[1] or 0)
    openvino_fits = gpu is None and importlib.util.find_spec("openvino") is not None
    if runtime is Runtime.OPENVINO and not openvino_fits:
        raise SetupError(f"runtime openvino is not available for device {device}")
    try:
        if openvino_fits and runtime is not Runtime.ONNXRUNTIME:
            from figleaf.models.openvino_network import OpenVinoNetwork

            return OpenVinoNetwork(card, precision, threads)
        from figleaf.models.onnx_network import OnnxNetwork

        return OnnxNetwork(card, gpu)
    except SetupError:
        raise
    except Exception as error:  # neither library has a common base for its errors
        detail = " ".join(str(error).split())
        raise SetupError(f"cannot load {card.path} on device {device}: {detail}") from error
