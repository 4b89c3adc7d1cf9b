"""pyproject.toml declares what the source imports, and resolves where OpenVINO has no wheel."""

import ast
import os
import re
import subprocess
import sys
import tomllib
from functools import partial
from importlib.metadata import packages_distributions
from itertools import chain

import pytest
from model_support import write_crops
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import EXAMPLES, FACES, ROOT, run
from text_support import labelled, write_table

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def required_by(extra):
    """With those of the extras that it includes."""
    for line in PROJECT["optional-dependencies"][extra]:
        if (requirement := Requirement(line)).name == "figleaf":
            yield from chain.from_iterable(map(required_by, requirement.extras))
        else:
            yield line


EXTRAS = {extra: list(required_by(extra)) for extra in PROJECT["optional-dependencies"]}
TRAINING_ONLY = ("joblib", "scipy", "sklearn", "torch")
# One that is imported by name, the detector's file, uvicorn's event loop and PyTorch's exporter.
NEEDED_WITHOUT_IMPORT = {"libarchive-c", "nudenet", "uvloop", "onnxscript"}


def names(requirements):
    return {canonicalize_name(Requirement(it).name) for it in requirements}


def imports(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_import_is_declared_and_every_dependency_is_used():
    owners, used, undeclared = packages_distributions(), set(), set()
    for path in (ROOT / "src/figleaf").rglob("*.py"):
        extra = "train" if "training" in path.relative_to(ROOT).parts else "cluster"
        declared = names(PROJECT["dependencies"] + EXTRAS[extra])
        for module in set(imports(path)) - sys.stdlib_module_names - {"figleaf", "compression"}:
            if not (found := declared & names(owners.get(module, [module]))):
                undeclared.add((module, path.name))
            used |= found
    assert not undeclared
    everything = names(PROJECT["dependencies"] + EXTRAS["train"] + EXTRAS["cluster"])
    assert everything - used == NEEDED_WITHOUT_IMPORT


@pytest.fixture
def run_core(tmp_path):
    """Runs the command, and its workers, as if only the core were installed."""
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys; sys.modules.update(dict.fromkeys({TRAINING_ONLY}))"
    )
    folders = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    return partial(run, cwd=tmp_path, env=os.environ | {"PYTHONPATH": folders})


def test_nothing_outside_training_imports_its_libraries():
    code = f"""if True:
        import importlib, pkgutil, sys, figleaf
        for module in pkgutil.iter_modules(figleaf.__path__, "figleaf."):
            if module.name in ("figleaf.training", "figleaf.__main__"):
                continue
            folders = getattr(importlib.import_module(module.name), "__path__", [])
            for inner in pkgutil.walk_packages(folders, module.name + "."):
                if "ray" not in inner.name:
                    importlib.import_module(inner.name)
        assert "figleaf.evaluation.calibrate" in sys.modules
        assert not sys.modules.keys() & {TRAINING_ONLY}"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_the_commands_of_the_core_run_without_them(run_core, tmp_path, baking_model):
    write_table(tmp_path / "texts.csv", labelled(seed=1))
    write_crops(tmp_path / "crops", 6, seed=0)
    for command in (
        ("scan", EXAMPLES, "--policy", FACES, "--case", "a.db"),
        ("export", "a.db", "--format", "html", "--pictures", "--out", "a.html"),
        ("text", "texts.csv"),
        ("explain", EXAMPLES / "portrait.jpg", "--policy", FACES),
        ("redact", EXAMPLES / "portrait.jpg", "copy.jpg", "--policy", FACES),
        ("evaluate", "crops", "--policy", FACES, "--html", "b.html"),
        ("calibrate", "texts.csv", "--model", baking_model, "--out", "model"),
        ("audit", "keyframes", EXAMPLES / "tour.mp4", "--policy", FACES),
    ):
        done = run_core(*command)
        assert done.returncode == 0, (command, done.stderr)


@pytest.mark.parametrize(("options", "extra"), [((), "train-text"), (("--grid", "full"), "train")])
def test_training_a_text_model_names_the_extra_that_is_enough(run_core, options, extra):
    done = run_core("train", "text", "a.csv", "--out", "model", *options)
    assert done.returncode == 2 and re.search(rf"pip install .*\[{extra}\]", done.stderr)


@pytest.mark.parametrize(
    ("system", "machine", "is_required"),
    [
        ("linux", "x86_64", True),
        ("darwin", "arm64", True),
        ("win32", "AMD64", True),
        ("linux", "aarch64", False),
        ("darwin", "x86_64", False),
        ("win32", "ARM64", False),
    ],
)
def test_openvino_is_required_only_where_it_has_a_wheel(system, machine, is_required):
    [openvino] = (it for it in map(Requirement, PROJECT["dependencies"]) if it.name == "openvino")
    platform = {"sys_platform": system, "platform_machine": machine}
    assert openvino.marker.evaluate(platform) == is_required
