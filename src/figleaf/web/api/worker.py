"""What runs inside a worker of the service."""

import os
import signal
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from figleaf.errors import SetupError
from figleaf.fileio import suffix_of
from figleaf.options import Effort
from figleaf.processes import Heartbeat
from figleaf.scanning.pipeline import Pipeline
from figleaf.web.api.messages import (
    Answer,
    Choice,
    FileTask,
    ServiceWorkerConfig,
    Task,
    TextTask,
    TooLong,
    Verdict,
)

# Not English, so that the language identifier is loaded too.
_WARMING = "Heute gehen wir zusammen durch den Wald, und morgen besuchen wir die alte Stadt."


def work(pipe: Connection, worker_config: ServiceWorkerConfig) -> None:
    # A supervisor signals every process, and running requests must still finish.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if worker_config.niceness and hasattr(os, "nice"):
        os.nice(worker_config.niceness)
    try:
        pipelines = _load(worker_config)
    except SetupError as error:
        pipe.send(error)
        return
    pipe.send({choice: pipeline.provenance for choice, pipeline in pipelines.items()})
    reporter = Heartbeat(pipe.send)
    while True:
        tasks: list[Task] = pipe.recv()
        reporter.begin()
        pipe.send([_answer(task, pipelines[task.choice], reporter) for task in tasks])


def _load(worker_config: ServiceWorkerConfig) -> dict[Choice, Pipeline]:
    pipelines: dict[Choice, Pipeline] = {}
    for name, policy in worker_config.policies.items():
        pipeline = Pipeline(replace(worker_config.options, policy=policy))
        if worker_config.reads_text:
            pipeline.scan_text(_WARMING)
        else:
            pipeline.scan(np.zeros((32, 32, 3), np.uint8))
            pipeline.ensemble.warm_up()
        pipelines |= {Choice(name, it.value): pipeline.at_effort(it) for it in Effort}
    return pipelines


def _answer(task: Task, pipeline: Pipeline, reporter: Heartbeat) -> Answer:
    if isinstance(task, TextTask):
        reporter(0.0)
        results = pipeline.scan_texts(map(str, task.texts))
        return [Verdict.of(it, task.wants_results) for it in results]
    if task.longest is not None and (seconds := _playing_time(task)) > task.longest:
        return TooLong(f"It plays for {seconds:,.0f} s, and the limit here is {task.longest:g} s.")
    return [Verdict.of(pipeline.scan(task.source, reporter, name=task.name))]


def _playing_time(task: FileTask) -> float:
    from figleaf.media.probe import probe  # a worker for images never loads FFmpeg

    source, suffix = task.source, suffix_of(task.name or "")
    with (
        suppress(Exception),  # the scan will say what is wrong with it
        BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file,
    ):
        return probe(file, suffix).duration
    return 0.0
