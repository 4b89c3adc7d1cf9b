"""Whether changing the logos cost a model more accuracy than chance explains."""

from typing import Any

import numpy as np

from figleaf.evaluation.metrics import RESAMPLES, Outcomes
from figleaf.evaluation.trial import Answers

CONTROL = "control"
SHORTCUT_DROP = 0.05  # the paper's model lost up to 0.02, and was cleared


def compare_with_control(answers: dict[str, Answers]) -> dict[str, Any]:
    """On the files that were judged every time."""
    common = set.intersection(
        *({it.example.place for it in each.judged} for each in answers.values())
    )
    levels = {}
    for name, each in answers.items():
        shared = Answers([it for it in each.judged if it.example.place in common])
        levels[name] = {"files": shared.by_file(), "frames": shared.by_frame()}
    experiments = {
        name: {
            level: _change(control, outcomes)
            if (control := levels[CONTROL][level]) and outcomes
            else None
            for level, outcomes in each.items()
        }
        for name, each in levels.items()
    }
    changes = [it for each in experiments.values() for it in each.values() if it]
    drops = [it for it in changes if it["change"] <= -SHORTCUT_DROP]
    is_sure = any(it["interval"] and it["interval"][1] < 0 for it in drops)
    verdict = "shortcut" if is_sure else "unclear" if drops else "passed"
    return {
        "experiments": experiments,
        "verdict": verdict if len(answers) > 1 else "no logos",
        "shortcut": None if verdict == "unclear" else is_sure,
    }


def _change(control: Outcomes, changed: Outcomes) -> dict[str, Any]:
    """Its interval is from resampling whole groups, each with both of its results."""
    was_right, is_right = (it.flagged == it.truth for it in (control, changed))
    groups = np.unique(control.groups, return_inverse=True)[1]
    gains, sizes = np.bincount(groups, is_right - was_right.astype(float)), np.bincount(groups)
    drawn = np.random.default_rng(0).integers(len(sizes), size=(RESAMPLES, len(sizes)))
    interval = np.percentile(gains[drawn].sum(1) / sizes[drawn].sum(1), [2.5, 97.5])
    return {
        "accuracy": round(float(is_right.mean()), 4),
        "change": round(float(gains.sum() / sizes.sum()), 4),
        "interval": interval.round(4).tolist() if len(sizes) > 1 else None,
        "flipped": round(float((control.flagged != changed.flagged).mean()), 4),
    }
