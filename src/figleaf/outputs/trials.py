"""The table of a training search."""

from rich.table import Table

from figleaf.outputs.table import plain_table

_NAMES = {"encoder": "Encoder", "classifier": "Classifier", "settings": "Settings"}
_FIGURES = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f_score": "F-score",
    "average_precision": "AP",
}


def trial_table(trials: list[dict[str, str | float]]) -> Table:
    table = plain_table()
    for heading in _NAMES.values():
        table.add_column(heading, overflow="fold")
    for heading in _FIGURES.values():
        table.add_column(heading, justify="right", no_wrap=True, min_width=5)
    for trial in trials:
        table.add_row(*(str(trial[key]) for key in _NAMES), *(f"{trial[k]:.3f}" for k in _FIGURES))
    return table
