"""Discounts a long text's passages for the many chances that it gives a false alarm."""

import math
from itertools import accumulate

_WORDS_A_CHANCE = 150
_MOST_CHANCES = 400  # so that a passage beyond doubt flags a text of any length


def discounted(log_odds: list[float], passages: int, words: int) -> list[float]:
    """Takes the best passages' log-odds, highest first.

    The k-th of n chances has its odds divided by the root of n / k, and none ends below a worse
    one, much as in Benjamini and Hochberg's procedure: a lone passage must stand out, but many
    need not. Dividing by n / k itself would lose explicit paragraphs, since clean books' scores
    level off.
    """
    chances = min(passages, words / _WORDS_A_CHANCE)
    own = [
        odds - math.log(min(max(1.0, chances / k), _MOST_CHANCES)) / 2
        for k, odds in enumerate(log_odds, 1)
    ]
    return list(accumulate(reversed(own), max))[::-1]
