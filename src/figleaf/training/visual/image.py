"""`figleaf train image`: fine-tunes a timm network on still pictures."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from figleaf.models.folder import digest_of, new_folder
from figleaf.models.hub import WEIGHTS
from figleaf.models.visual.config import NETWORK, VisualConfig
from figleaf.training.onnx_export import WithFeatures, export_checked
from figleaf.training.visual.dataset import gather, write_pixels
from figleaf.training.visual.finetune import Pictures, Tuned, fit_last_layer, logits_on
from figleaf.training.visual.loop import TrainingLoop, TrainingSchedule, choose_device
from figleaf.training.visual.run import TrainingRun, workspace
from figleaf.training.visual.timm_models import folder_of, load_timm, preprocessing_of


def train_image(training_run: TrainingRun, backbone: str) -> VisualConfig:
    device = choose_device(training_run.device)
    training_run.read_labels(("image", "video"))
    torch.manual_seed(training_run.seed)
    network = load_timm(source := folder_of(backbone), num_classes=2)
    steps = preprocessing_of(network).of_the_whole()
    with workspace(training_run.out, training_run.identity(digest_of([source / WEIGHTS]))) as work:
        write = partial(write_pixels, steps)
        parts = training_run.split(
            gather(
                training_run.examples,
                work.folder,
                steps.model_dump_json(),
                write,
                training_run.step("Reading"),
            )
        )
        pictures = {part: Pictures(samples, steps) for part, samples in parts.items()}
        if not work.checkpoint.exists():
            fit_last_layer(
                network.to(device), pictures["training"], np.random.default_rng(training_run.seed)
            )
        schedule = TrainingSchedule(
            training_run.epochs, pictures["training"].steps, rate=5e-5, warm_up=1, patience=3
        )
        fitting = TrainingLoop(Tuned(network), schedule, training_run.seed, device, work.checkpoint)
        fitting.run(
            pictures["training"].augmented,
            pictures["validation"].in_order,
            training_run.say,
            training_run.step("Training"),
        )
        held = [part for part in parts if part not in ("training", "validation")]
        odds = {
            part: [np.diff(logits_on(network.to(device), pictures[part]))[:, 0].astype(float)]
            for part in held
        }
        calibration, threshold = training_run.fit_verdicts(parts, odds)
        with new_folder(training_run.out) as folder:
            sample = next(pictures["validation"].in_order())[0][:1]
            error = export_checked(WithFeatures(network), sample, folder / NETWORK)
            losses = np.round(fitting.losses, 4).tolist()
            fields = {
                "kind": "classifier",
                "labels": ["OTHER", training_run.label],
                "threshold": threshold,
                "calibration": calibration,
                "preprocessing": steps,
                "outputs": "logits",
                "training": {
                    "backbone": Path(backbone).name,
                    "export_error": error,
                    "validation_losses": losses,
                },
            }
            return training_run.finish(folder, fields, parts, odds, set())
