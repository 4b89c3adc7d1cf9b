"""`figleaf train text`."""

import json
import sys
from pathlib import Path

from rich.console import Console

from figleaf.cli.console import INTERRUPTED, MOST_MESSAGES, UNREAD, WRONG_CALL, say, table_console
from figleaf.errors import SetupError
from figleaf.evaluation.text_labels import read_labelled_texts
from figleaf.outputs.progress import share_bar
from figleaf.outputs.trials import trial_table
from figleaf.outputs.wording import counted
from figleaf.settings import Search
from figleaf.training.text.trainer import TextTrainer


def run_training(
    labels: str,
    out: str,
    search: Search,
    encoder: str | None,
    language: str | None,
    seed: int,
    as_json: bool,
) -> int:
    try:
        with share_bar(Console(stderr=True), sys.stderr.isatty()) as progress:
            trainer = TextTrainer(search, encoder, language, seed, say, progress)
            data = read_labelled_texts(labels)
            for fault in data.faults[:MOST_MESSAGES]:
                say(f"figleaf: {fault}")
            trials, card = trainer.train(data, Path(out))
    except SetupError as error:
        say(f"figleaf: {error}")
        return WRONG_CALL
    except KeyboardInterrupt:
        say("Interrupted: no model was written.")
        return INTERRUPTED
    rows = [trial.summary() for trial in trials]
    if as_json:
        print(*map(json.dumps, rows), sep="\n")
    else:
        table_console().print(trial_table(rows))
    best = "{encoder}; {classifier}, {settings}".format_map(rows[0])
    say(f"Wrote {out} ({best}), with the threshold {card.threshold:g}.")
    if data.faults:
        say(f"{counted(len(data.faults), 'row')} could not be used.")
    return UNREAD if data.faults else 0
