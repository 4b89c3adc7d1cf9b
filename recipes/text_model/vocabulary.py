"""Which words the student knows, and what it is told about each."""

import re
from collections import Counter
from functools import cache

import numpy as np
from simplemma.strategies.dictionaries import DefaultDictionaryFactory

from recipes.text_model.corpus import SPELLER, Corpus, Example, words
from recipes.text_model.teacher import SMALL, TOPICS, Encoders, Floats

_RARE_WORDS = 4000
_SUSPECT_ODDS = -2.5
_ENDING = re.compile(r"(?:s|es|d|ed|ing|ly|ally|ness|is[emt]|ize|i[sz]ing|i[sz]ation|ity|ic|al)$")
# Whole words to the encoders, which know them better as the first part of another, or as slang.
_FALSE_FRIENDS = frozenset({"mast", "seminal", "penthouse", "hugh", "horn", "peck", "pet", "fond"})
_COMPONENTS = 384
_COMPONENT_SCALE = 0.3  # so that the few scores beside them are not drowned


def choose_words(corpus: Corpus, encoders: Encoders) -> list[str]:
    """Common words, the listed ones, and the rare ones that lie nearest to the topic."""
    dictionary = DefaultDictionaryFactory().get_dictionary("en")
    english = sorted({word.lower() for word in dictionary if word.isalpha() and word.isascii()})
    nearness = encoders.embed_with(SMALL, english) @ encoders.embed_with(SMALL, TOPICS).mean(0)
    rows = corpus.training + corpus.harmless
    seen = Counter(word for row in rows for word in set(words(row.text)))
    chosen = {word for word in seen if seen[word] > 1 or SPELLER.knows(word)}
    # Longer ones outside the dictionary are names; shorter ones are other languages' articles.
    chosen |= {word for word in encoders.whole_words() if len(word) > 3 or SPELLER.knows(word)}
    chosen |= {word for word, _ in _single_words(corpus.terms)}
    chosen |= {english[index] for index in np.argsort(-nearness)[:_RARE_WORDS]}
    return sorted(word for word in chosen if word.isascii() and word.isalpha())


def misread_words(
    vocabulary: list[str], odds: Floats, corpus: Corpus, encoders: Encoders
) -> set[str]:
    """The encoders cut a rare word into pieces, and so take "sextant" for a sexual one. A high
    score is believed only of a word that they know whole, that the data vouches for, or that
    is such a word with an ending."""
    suspects = {word for word, own in zip(vocabulary, odds, strict=True) if own > _SUSPECT_ODDS}
    rows = [row for row in corpus.training if row.label] + corpus.terms
    vouched = {word for row in rows for word in words(row.text)} | set(encoders.whole_words())
    believed = (vouched & suspects) - _FALSE_FRIENDS

    @cache
    def is_believed(word: str) -> bool:
        if word in vouched:
            return word in believed
        stems = (word[:end] for end in range(3, len(word)) if _ENDING.fullmatch(word, end))
        return any(is_believed(stem) or f"{stem}e" in believed for stem in stems)

    return {word for word in suspects if not is_believed(word)}


def describe_words(
    vocabulary: list[str], vectors: Floats, scores: list[Floats], terms: list[Example]
) -> Floats:
    """A row for each word: its embedding's main components, its scores, and its lists."""
    centred = vectors - vectors.mean(0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
    components = centred @ axes[:, :_COMPONENTS]
    components *= _COMPONENT_SCALE / components[:, :64].std()
    listed = _single_words(terms)
    lists = [[(word, label) in listed for word in vocabulary] for label in (0, 1)]
    standard = [(score - score.mean()) / score.std() for score in scores]
    return np.column_stack([components, *standard, *lists]).astype(np.float32)


def _single_words(terms: list[Example]) -> set[tuple[str, int]]:
    return {(found[0], term.label) for term in terms if len(found := words(term.text)) == 1}
