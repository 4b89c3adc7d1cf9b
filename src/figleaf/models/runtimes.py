"""Loads the default detector on the runtime that was chosen."""

from figleaf.models.card_files import loading
from figleaf.models.cards import DetectorCard
from figleaf.models.graphs import Engine
from figleaf.models.network import Network
from figleaf.settings import Precision


def load_network(card: DetectorCard, engine: Engine, precision: Precision, threads: int) -> Network:
    with loading(card.path):
        if engine.runtime == "openvino":
            from figleaf.models.openvino_network import OpenVinoNetwork

            return OpenVinoNetwork(card, precision, threads)
        from figleaf.models.onnx_network import OnnxNetwork

        return OnnxNetwork(card, engine.gpu)
