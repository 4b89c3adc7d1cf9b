"""The videos that an audit is given, each with its scan."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from figleaf.evaluation.cells import visible
from figleaf.evaluation.media_labels import read_labelled_files
from figleaf.evaluation.predict import Progress
from figleaf.fileio import suffix_of
from figleaf.media.contents import Contents
from figleaf.results import Result
from figleaf.scanning.pipeline import Pipeline
from figleaf.scanning.unpacking import item_named


def each_video(
    paths: list[str], pipeline: Pipeline, faults: list[str], progress: Progress
) -> Iterator[tuple[str, Result, Callable[[], Contents]]]:
    """Its path, its result and a way to read it again. A path is a file, a folder or labels."""
    files = list(dict.fromkeys(file for path in paths for file in _files(path, faults)))
    for done, path in enumerate(files, 1):
        with closing(item_named(path)) as item:
            result = pipeline.judge_contents(item.contents, lambda _: None, pipeline.threads)
            if result.kind == "video" and result.status == "ok":
                yield path, result, item.contents
            elif result.status == "error" or result.kind == "video":
                faults.append(f"{path}: {result.reason}")
            elif path in paths:
                faults.append(f"{path}: it is no video")
        progress(done / len(files))


def _files(path: str, faults: list[str]) -> list[str]:
    if Path(path).is_dir():
        return [str(it) for it in visible(Path(path).rglob("*")) if it.is_file()]
    if suffix_of(path) not in ("csv", "tsv", "jsonl"):
        return [path]
    labelled = read_labelled_files(path)
    faults += labelled.faults
    return [it.path for it in labelled.examples]
