"""The Python interface as a whole: its names, its options, and scanners in other processes."""

import ast
import dataclasses
import inspect
import json
import multiprocessing
import pickle
import shlex
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
from support import EXAMPLES, FACES

import figleaf
from figleaf.errors import require_extra
from figleaf.options import ScanOptions

TOUR = EXAMPLES / "tour.mp4"


def test_dir_lists_the_api_and_type_checkers_see_the_same_names():
    typed = {
        alias.name
        for node in ast.walk(ast.parse(Path(figleaf.__file__).read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("figleaf.")
        for alias in node.names
    }
    assert dir(figleaf) == sorted(figleaf.__all__) == sorted(typed)
    assert all(getattr(figleaf, name) for name in typed)


def test_a_scanner_shows_no_internals(shipped):
    public = [name for name in dir(shipped) if not name.startswith("_")]
    assert public == ["at_effort", "provenance", "scan", "scan_text", "scan_texts"]


def test_exceptions_share_a_base_and_keep_their_own():
    bases = {
        figleaf.SetupError: ValueError,
        figleaf.PolicyError: figleaf.SetupError,
        figleaf.ScanError: RuntimeError,
        figleaf.RedactionError: RuntimeError,
    }
    for error, base in bases.items():
        assert issubclass(error, figleaf.FigleafError) and issubclass(error, base)


@pytest.mark.parametrize(
    ("function", "arguments", "refused"),
    [
        ("Scanner", [], "purpose"),
        ("scan", ["a"], "purpose"),
        ("triage", ["a"], "purpose"),
        ("redact", ["a", "b"], "depth effort fps passwords"),
        ("watch", ["a"], "depth effort fps"),
        ("explain", ["a"], "depth alone"),
        ("evaluate", ["a"], "depth alone"),
        ("calibrate", ["a", "b"], "depth alone"),
        ("audit_logos", ["a"], "depth alone"),
        ("audit_keyframes", ["a"], "depth"),
    ],
)
def test_an_option_that_a_function_would_ignore_is_an_error(function, arguments, refused):
    for name in refused.split():
        with pytest.raises(TypeError, match=f"{function}.* unexpected keyword argument '{name}'"):
            getattr(figleaf, function)(*arguments, **{name: 1})


@pytest.mark.parametrize(
    "options", [{"time": 1, "effort": "quick"}, {"time": 1, "fps": 3}, {"track": 1}]
)
def test_explain_refuses_options_that_have_no_effect_together(options):
    with pytest.raises(figleaf.SetupError, match="no effect"):
        figleaf.explain(TOUR, **options)


def test_a_scanner_gives_the_same_results_in_a_spawned_process(tmp_path):
    scanner = figleaf.Scanner(policy := shutil.copy(FACES, tmp_path), fps=2)
    Path(policy).unlink()
    quick = scanner.at_effort("quick")
    assert len(pickle.dumps(scanner)) < 2000
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        there = [pool.submit(each.scan, TOUR.read_bytes()) for each in (scanner, quick)]
        here = [each.scan(TOUR.read_bytes()) for each in (scanner, quick)]
        assert [future.result() for future in there] == here
    assert [(it.flagged, it.provenance.effort) for it in here] == [
        (True, "thorough"),
        (True, "quick"),
    ]


def test_a_copy_whose_model_has_gone_fails_in_use_and_not_in_unpickling(baking_model, tmp_path):
    model = shutil.copytree(baking_model, tmp_path / "model")
    pickled = pickle.dumps(figleaf.Scanner(model=model))
    shutil.rmtree(model)
    scanner = pickle.loads(pickled)
    with pytest.raises(figleaf.SetupError, match="no such file or folder"):
        scanner.scan_text("Good morning.")


@pytest.mark.parametrize("kind", ["text_model_format_1", "visual_models_format_1/classifier"])
def test_a_copy_refuses_a_model_that_has_changed(tmp_path, kind):
    model = shutil.copytree(Path(__file__).with_name("formats") / kind, tmp_path / "model")
    pickled = pickle.dumps(figleaf.Scanner(model=model))
    config = json.loads((model / "model.json").read_text())
    (model / "model.json").write_text(json.dumps(config | {"threshold": 0.99}))
    with pytest.raises(figleaf.SetupError, match="has changed"):
        pickle.loads(pickled).scan_text("Good morning.")


GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc123"}}


@pytest.mark.parametrize(
    ("origin", "wanted"),
    [
        ({"url": "{uri}", "dir_info": {"editable": True}}, ["-e", "{path}[train]"]),
        ({"url": "{uri}", "dir_info": {}}, ["figleaf[train] @ {uri}"]),
        (
            {"url": "https://me:secret@example.com:8443/f.git", "subdirectory": "sub", **GIT},
            ["figleaf[train] @ git+https://example.com:8443/f.git@abc123#subdirectory=sub"],
        ),
        (
            {"url": "ssh://git@example.com/f.git", **GIT},
            ["figleaf[train] @ git+ssh://git@example.com/f.git@abc123"],
        ),
        (
            {"url": "https://secret@example.com/f.whl?token=secret", "archive_info": {}},
            ["figleaf[train] @ https://example.com/f.whl"],
        ),
        ({"url": "file:///", **GIT}, ["figleaf[train] @ git+file://localhost/@abc123"]),
        ({"url": "{uri}/gone.whl", "archive_info": {}}, [".[train]"]),
        (None, [".[train]"]),
    ],
)
def test_a_missing_extra_is_installed_from_where_figleaf_came(
    origin, wanted, tmp_path, monkeypatch
):
    (checkout := tmp_path / "Ann's $code").mkdir()
    places = {"uri": checkout.as_uri(), "path": checkout}
    (info := tmp_path / "figleaf-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: figleaf\nVersion: 1\n")
    if origin:
        record = origin | {"url": origin["url"].format_map(places)}
        (info / "direct_url.json").write_text(json.dumps(record))
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(figleaf.SetupError, match="training needs absent_library") as raised:
        require_extra("train", "training", "absent_library")
    command = shlex.split(str(raised.value).partition("run: ")[2])
    assert command[:4] == [sys.executable, "-m", "pip", "install"]
    assert command[4:] == [each.format_map(places) for each in wanted]


def test_help_lists_the_options_of_a_scan_with_their_defaults():
    defaults = dataclasses.asdict(ScanOptions())
    for function in (figleaf.Scanner, figleaf.scan, figleaf.triage):
        parameters = inspect.signature(function).parameters
        assert {name: parameters[name].default for name in defaults} == defaults
