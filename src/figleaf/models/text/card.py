"""A text model's folder, and what its `model.json` says."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from figleaf.errors import SetupError

DEFAULT_FOLDER = Path(__file__).with_name("default")
FORMAT_VERSION = 1
CARD, CLASSIFIER, TERMS = "model.json", "classifier.onnx", "terms.txt.gz"
ENCODER, TOKENIZER = "encoder.onnx", "tokenizer.json"


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Calibration(_Section):
    """Turns the classifier's output into log-odds."""

    slope: float
    intercept: float


class WordEncoder(_Section):
    kind: Literal["words"] = "words"
    language: str
    lemmatise: bool
    stop_words: list[str] = []


class SentenceEncoder(_Section):
    kind: Literal["sentences"] = "sentences"
    source: str
    languages: Annotated[list[str], Field(min_length=1)]
    """Disguises are undone in the first."""
    most_tokens: Annotated[int, Field(ge=16)]


class TextCard(_Section):
    format_version: int = FORMAT_VERSION
    kind: Literal["text"] = "text"
    name: str
    severity: Annotated[int, Field(ge=1, le=4)] = 1
    threshold: Annotated[float, Field(gt=0, le=1)]
    calibration: Calibration
    encoder: Annotated[WordEncoder | SentenceEncoder, Field(discriminator="kind")]
    training: dict[str, Any]


class _Version(BaseModel):
    format_version: int


@dataclass(frozen=True)
class TextFolder:
    path: Path
    card: TextCard

    @classmethod
    def open(cls, path: Path) -> Self:
        try:
            data = (path / CARD).read_bytes()
            if (version := _Version.model_validate_json(data).format_version) > FORMAT_VERSION:
                raise SetupError(f"{path / CARD} has format {version}, which needs a newer figleaf")
            return cls(path, TextCard.model_validate_json(data))
        except OSError as error:
            raise SetupError(f"{path} is not a model folder: {CARD}: {error.strerror}") from None
        except ValidationError as error:
            first = error.errors()[0]
            cause = ": ".join([*map(str, first["loc"]), first["msg"]])
            raise SetupError(f"cannot load {path / CARD}: {cause}") from None

    def sha256(self) -> str:
        """Of the card and the files that it needs."""
        own = (TERMS,) if self.card.encoder.kind == "words" else (ENCODER, TOKENIZER)
        digest = hashlib.sha256()
        for name in (CARD, CLASSIFIER, *own):
            with (self.path / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()
