"""Runs the service until it is told to stop."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from figleaf.scanning.fingerprint import resolved
from figleaf.web.api.auth import ApiGuard, check_exposure
from figleaf.web.api.config import JUDGING_SECONDS, SILENCE_SECONDS, ServiceConfig
from figleaf.web.api.job_store import JobStore
from figleaf.web.api.jobs import NICENESS, Jobs
from figleaf.web.api.messages import ServiceWorkerConfig
from figleaf.web.api.metrics import Metrics
from figleaf.web.api.pools import Dispatcher, new_worker
from figleaf.web.api.routes import Service, build_app
from figleaf.web.common import listen, run


def serve(config: ServiceConfig, announce: Callable[[str], None]) -> None:
    """Raises `SetupError` before it announces its address."""
    check_exposure(config)
    worker_config, metrics = (
        ServiceWorkerConfig(config.load_policies(), resolved(config.options)),
        Metrics(),
    )
    with ExitStack() as stack:
        listener = stack.enter_context(listen(config.host, config.port))
        port = listener.getsockname()[1]
        if not (folder := config.state_folder(port)).exists():
            stack.callback(_remove_if_empty, folder)
        store = stack.enter_context(closing(JobStore(folder)))
        dispatcher = stack.enter_context(closing(Dispatcher(config, worker_config, metrics)))
        dispatcher.open()
        worker = new_worker(worker_config._replace(niceness=NICENESS), config.stall_seconds)
        jobs = stack.enter_context(closing(Jobs(store, worker, dispatcher, metrics, config.queue)))
        for work_queue in dispatcher.queues:
            metrics.waiting.labels(work_queue.name).set_function(work_queue.waiting)
        metrics.waiting.labels("jobs").set_function(lambda: len(store.queued()))
        app = ApiGuard(build_app(Service(config, dispatcher, jobs, metrics)), config, metrics)
        announce(f"http://{f'[{config.host}]' if ':' in config.host else config.host}:{port}")
        run(app, listener, grace_seconds=JUDGING_SECONDS + SILENCE_SECONDS)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
