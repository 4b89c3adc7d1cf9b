"""`Scanner`, the public face of a `Pipeline`."""

import copy
from collections.abc import Iterable
from functools import cached_property
from typing import Self, Unpack

from figleaf.errors import SetupError
from figleaf.media.contents import Progress
from figleaf.media.reader import Source
from figleaf.options import (
    PathName,
    ScanOptions,
)
from figleaf.policy import Policy
from figleaf.results import ModelId, Provenance, Result
from figleaf.scanning.keywords import ScanKeywords, checked_options
from figleaf.scanning.pipeline import Pipeline


class Scanner:
    """Loads the models once, then judges any number of inputs, from any number of threads.

    `policy` is a `Policy` or its TOML file. `effort` is "quick", "standard" or "thorough", and
    `fps` sets the rate of thorough: a number, or "all". `model` is a folder, ONNX file or hub
    name, or a list of them; with `alone`, only those flag images and video. `device` is "cpu" or
    "cuda[:N]", `runtime` is "auto", "openvino" or "onnxruntime", and `precision` is "auto" or
    "f32". `depth` is the number of levels of archives and documents to open. `passwords` is a file
    of passwords, one a line, to try on those that are encrypted.

    Raises `SetupError` if an option, the policy, a model or the device cannot be used. A pickle
    holds only the options and the models' hashes. Each copy loads the models again when it is
    first used, and raises `SetupError` if one has changed.
    """

    @checked_options
    def __init__(
        self,
        policy: Policy | PathName | None = None,
        effort: str | None = None,
        **options: Unpack[ScanKeywords],
    ) -> None:
        self._pipeline = Pipeline(ScanOptions(policy=policy, effort=effort, **options))
        self._options = self._pipeline.options
        self._models: list[ModelId] | None = None  # in a copy, those of the original

    def __getstate__(self) -> dict[str, object]:
        models = self._pipeline.model_ids() if self._models is None else self._models
        return {"_options": self._options, "_models": models}

    @cached_property
    def _pipeline(self) -> Pipeline:
        """Not while it is unpickled, where an error would break the caller's process pool."""
        pipeline = Pipeline(self._options)
        if changed := [it.name for it in pipeline.model_ids() if it not in (self._models or ())]:
            raise SetupError(f"the model {changed[0]} has changed since this scanner was made")
        return pipeline

    @property
    def provenance(self) -> Provenance:
        """The models and options, as the results of images and videos record them."""
        return self._pipeline.provenance

    def at_effort(self, effort: str) -> Self:
        """A scanner that shares this one's models."""
        other = copy.copy(self)
        other._pipeline = self._pipeline.at_effort(effort)
        other._options = other._pipeline.options
        return other

    def scan(
        self,
        source: Source,
        progress: Progress | None = None,
        threads: int | None = None,
        *,
        name: str | None = None,
    ) -> Result:
        """Judges a file or a folder by its path, a file's bytes, an open file, a PIL image or an
        RGB array. Any other type raises `TypeError`; a bad input never raises.

        A string is a path: `scan_text` judges the string itself. `progress` is called often with
        the share that has been read. `threads` limits the cores that it takes; the result is
        the same at any number. A folder, an archive or a document gives a `FolderResult`. An input
        can go by another `name`, as an upload does.
        """
        return self._pipeline.scan(source, progress, threads, name=name)

    def scan_text(self, text: str) -> Result:
        """Judges the string itself."""
        return self._pipeline.scan_text(text)

    def scan_texts(self, texts: Iterable[str]) -> list[Result]:
        """In order, and many times faster than one by one."""
        return self._pipeline.scan_texts(texts)
