"""From labelled texts to a calibrated model folder."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from figleaf.errors import SetupError, require_extra
from figleaf.evaluation.platt import Labels, best_threshold, fit_platt
from figleaf.evaluation.splits import FOLDS, assign_folds
from figleaf.evaluation.text_labels import LabelledTexts, text_key
from figleaf.models.folder import TRAINED_ON, Calibration, new_folder, write_config, write_keys
from figleaf.models.text.config import (
    CLASSIFIER,
    SentenceEncoder,
    TextConfig,
    WordEncoder,
    write_terms,
)
from figleaf.models.text.language import dictionary_code, identify, require_dictionary
from figleaf.options import Search
from figleaf.training.text.classifiers import LINEAR, MOST_RBF_ROWS, OTHERS
from figleaf.training.text.encoders import (
    BagOfWords,
    Counts,
    Embeddings,
    TextEncoder,
    Word2Vec,
    prepare,
)
from figleaf.training.text.search import Trial, cross_validate
from figleaf.version import __version__

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_TEXTS_AT_ONCE = 256
_LANGUAGE_SAMPLES = 20


class TextTrainer:
    def __init__(
        self,
        search: Search,
        sentence_encoder: str | None,
        language: str | None,
        seed: int,
        say: Callable[[str], None],
        progress: Callable[[float], None],
    ) -> None:
        self._search, self._language, self._seed = search, language, seed
        self._source = MULTILINGUAL if sentence_encoder == "multilingual" else sentence_encoder
        self._say, self._progress = say, progress
        if self._source:
            require_extra("train", "a sentence encoder", "torch", "transformers", "onnxscript")
        elif search is Search.FULL:
            require_extra("train", "the full grid", "gensim")

    def train(self, data: LabelledTexts, out: Path) -> tuple[list[Trial], TextConfig]:
        """The trials, best first, and the config of the model that was written."""
        labels = np.array(data.labels, bool)
        same_texts = list(map(text_key, data.texts))
        folds = assign_folds(labels, [data.groups, same_texts], self._seed)
        language = dictionary_code((self._language or _main_language(data.texts)).lower())
        self._say(f"{len(labels):,} texts, {labels.sum():,} positive, in the language {language}.")
        classifiers = LINEAR + OTHERS if self._search is Search.FULL else LINEAR
        if self._search is Search.FULL and len(labels) > MOST_RBF_ROWS:
            self._say(
                f"The RBF SVMs train on a subsample of {MOST_RBF_ROWS:,} rows, to save hours."
            )
        with new_folder(out) as folder:
            settings, encoders = (
                self._by_sentence(data.texts, language, self._source, folder)
                if self._source
                else self._by_word(data.texts, language)
            )
            self._say(f"Trying {len(encoders) * len(classifiers)} combinations in {FOLDS} folds.")
            trials = cross_validate(
                encoders, classifiers, labels, folds, self._seed, self._progress
            )
            config = self._config(out.resolve().name, settings, trials, labels)
            export(trials[0], labels, self._seed, folder)
            write_keys(folder / TRAINED_ON, same_texts)
            write_config(config, folder)
        return trials, config

    def _by_word(self, texts: list[str], language: str) -> tuple[WordEncoder, list[TextEncoder]]:
        require_dictionary(language)
        stop_words = sorted(ENGLISH_STOP_WORDS) if language == "en" else []
        settings = WordEncoder(language=language, lemmatise=True, stop_words=stop_words)
        documents = prepare(texts, settings)
        counts = [Counts(documents, pairs) for pairs in (True, False)]
        encoders: list[TextEncoder] = [BagOfWords(c, idf) for idf in (True, False) for c in counts]
        if self._search is Search.FULL:
            encoders += [Word2Vec(each, documents) for each in counts]
        return settings, encoders

    def _by_sentence(
        self, texts: list[str], language: str, source: str, folder: Path
    ) -> tuple[SentenceEncoder, list[TextEncoder]]:
        from figleaf.models.text.sentence_model import Embedder
        from figleaf.training.text.transformer import export_encoder

        self._say(f"Exporting {source}, and embedding the texts.")
        settings = export_encoder(source, language, folder)
        embedder, batches = Embedder(folder, settings), []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            windows, owners = embedder.embed(texts[start : start + _TEXTS_AT_ONCE])
            sums = np.add.reduceat(windows, np.unique(owners, return_index=True)[1])
            batches.append(sums / np.linalg.norm(sums, axis=1, keepdims=True))
            self._progress(start / len(texts))
        return settings, [Embeddings("Sentence encoder", np.concatenate(batches))]

    def _config(
        self, name: str, encoder: WordEncoder | SentenceEncoder, trials: list[Trial], labels: Labels
    ) -> TextConfig:
        slope, intercept = fit_platt(trials[0].outputs, labels)
        if slope <= 0:
            raise SetupError("no combination did better than chance, so no model was written")
        threshold = best_threshold(expit(slope * trials[0].outputs + intercept), labels)
        return TextConfig(
            name=name,
            threshold=min(max(round(threshold, 4), 0.0001), 0.9999),
            calibration=Calibration(slope=slope, intercept=intercept),
            encoder=encoder,
            training={
                "figleaf": __version__,
                "grid": self._search.value,
                "seed": self._seed,
                "rows": len(labels),
                "positives": int(labels.sum()),
                "rows_fitted": min(len(labels), trials[0].classifier.most_rows or len(labels)),
                "trials": [trial.summary() for trial in trials],
            },
        )


def export(trial: Trial, labels: Labels, seed: int, folder: Path) -> None:
    """Fits the trial's encoder and classifier again, on all rows."""
    rows = np.arange(len(labels))
    fitted = trial.encoder.fit(rows, seed)
    estimator, features = trial.classifier.fit(fitted.matrix, labels, rows, seed), fitted.export()
    features.graph.save(trial.classifier.export(estimator, features), folder / CLASSIFIER)
    if fitted.terms:
        write_terms(fitted.terms, folder)


def _main_language(texts: list[str]) -> str:
    """Short texts are joined, since each alone says little."""
    samples = (" ".join(texts[n::_LANGUAGE_SAMPLES][:50])[:5000] for n in range(_LANGUAGE_SAMPLES))
    return Counter(identify(sample)[0] for sample in samples if sample).most_common(1)[0][0]
