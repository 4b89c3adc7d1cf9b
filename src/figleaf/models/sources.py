"""From what a user calls a model to a folder and a card, converting it once if need be."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

from figleaf.disk import stamp_of
from figleaf.errors import SetupError
from figleaf.models.card_files import CARD, FORMAT_VERSION, Kind, loading, read_card
from figleaf.models.hub import WEIGHTS, cache_folder, download, is_hub_name
from figleaf.models.text.card import TextFolder
from figleaf.models.visual.card import DEFAULT, VisualCard, VisualModel, default_model
from figleaf.models.visual.foreign import CONFIG, PROCESSOR, onnx_card

Model = TextFolder | VisualModel

_PICKLES = (".pt", ".pth", ".bin", ".pkl", ".ckpt", ".joblib")


def find_model(reference: str | os.PathLike[str]) -> Model:
    name, path = os.fspath(reference), Path(reference)
    if reference == DEFAULT and not (path / CARD).exists():
        return default_model()
    if not path.exists():
        if not (isinstance(reference, str) and is_hub_name(reference)):
            raise SetupError(f"{name} is not a model folder: there is no such file or folder")
        if ((kept := _converted_place(name)) / CARD).exists():
            return _open(kept)
        return _recognise(download(name), name, name)
    return _recognise(path.absolute(), path.resolve().name.removesuffix(".onnx"), None)


def _recognise(path: Path, name: str, hub_name: str | None) -> Model:
    if (path / CARD).exists():
        return _open(path)
    if not path.is_dir():
        if path.suffix.lower() in _PICKLES:
            raise SetupError(f"{path} is a pickle, which is never loaded; export it to ONNX")
        if (path.parent / CARD).exists() and (path.name == CARD or _names(path.parent, path)):
            return _open(path.parent)
        return _from_onnx(
            path.parent.parent if path.parent.name == "onnx" else path.parent, path, name
        )
    if (path / WEIGHTS).exists() and (path / CONFIG).exists():
        return _convert(path, hub_name, name)
    usual = [each for each in (path / "onnx/model.onnx", path / "model.onnx") if each.exists()]
    if len(networks := usual[:1] or sorted([*path.glob("*.onnx"), *path.glob("*/*.onnx")])) == 1:
        return _from_onnx(path, networks[0], name)
    if networks:
        raise SetupError(f"{path} holds {len(networks)} ONNX files; name the one that you mean")
    if any(file.suffix.lower() in _PICKLES for file in path.iterdir()):
        raise SetupError(
            f"{path} holds only pickled weights, which are never loaded; save it as safetensors"
        )
    raise SetupError(
        f"{path} is not a model folder: it has no {CARD}, ONNX file, or {CONFIG} and {WEIGHTS}"
    )


def _open(folder: Path) -> Model:
    if read_card(folder, Kind).kind == "text":
        return TextFolder.open(folder)
    return VisualModel(folder, read_card(folder, VisualCard), str(folder))


def _names(folder: Path, network: Path) -> bool:
    model = _open(folder)
    return isinstance(model, VisualModel) and model.network == network


def _from_onnx(folder: Path, network: Path, name: str) -> VisualModel:
    with loading(network):
        return VisualModel(folder, onnx_card(folder, network, name), str(network))


def _converted_place(key: str) -> Path:
    return cache_folder() / f"models-{FORMAT_VERSION}" / key.replace("/", "--")


def _convert(folder: Path, hub_name: str | None, name: str) -> Model:
    """In a process of its own, so that this one never loads PyTorch."""
    files = (folder / each for each in (CONFIG, PROCESSOR, WEIGHTS))
    state = f"{folder} {[stamp_of(file.stat()) for file in files if file.exists()]}"
    place = _converted_place(hub_name or hashlib.sha256(os.fsencode(state)).hexdigest()[:32])
    if not (place / CARD).exists():
        print(f"Converting {name}, once.", file=sys.stderr)
        command = [
            sys.executable,
            "-P",
            "-m",
            "figleaf",
            "convert",
            f"--out={place}",
            f"--name={name}",
            str(folder),
        ]
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL
        )
        if not (place / CARD).exists():  # another process may have made it meanwhile
            last = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
            raise SetupError(last.removeprefix("figleaf: "))
    return _open(place)
