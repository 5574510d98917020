"""The paper's representations of a sentence, built on spaCy's dependency parse."""

from functools import cache
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from ..extras import require
from .base import Transformer
from .words import BagOfWords, Scripts, all_lines, split_by_script, warn_of_unknown_lines

SCHEMES = ("root", "root+dobj", "vna")
_PARSER = "en_core_web_sm"
# A saved model carries its word vectors, so of a large file it keeps only the head and the words it met.
_COMMON_WORDS = 20_000


class ParsedWords(BagOfWords):
    """Bag of the lemmas that a parser picks out of each English line (section 5.2 of the paper).

    Parameters
    ----------
    scheme : {"root", "root+dobj", "vna"}
        The root verb; that and its direct object; or all verbs, nouns and adjectives. In a line
        without a verb, the head of the phrase stands in.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {"scheme": [StrOptions(set(SCHEMES))]}

    def __init__(self, scheme: str = "root+dobj") -> None:
        self.scheme = scheme

    def check_installed(self) -> None:
        _check_parser("spacy")

    def _terms(self, lines: list[str]) -> list[list[str]]:
        self._validate_params()
        self.check_installed()
        return [self._pick(sentence) for sentence in _parse(lines)]

    def _pick(self, sentence: Any) -> list[str]:
        verb, noun = _verb_and_object(sentence)
        if self.scheme == "vna":
            return [_lemma(word) for word in sentence if word.pos_ in ("VERB", "NOUN", "PROPN", "ADJ")] or [
                verb
            ]
        return [verb, noun] if self.scheme == "root+dobj" and noun else [verb]


class WordVectors(Transformer):
    """The word2vec vectors of each English line's root verb and direct object, side by side.

    A missing or unknown word leaves its half at zero; a line with neither is given the average line.

    Parameters
    ----------
    path : str, optional
        Vectors in word2vec's format: binary if the name ends in ``.bin`` or ``.bin.gz``, else text.
        By default they are trained on the scripts given to ``fit``.
    n_dims : int
        The length of trained vectors.

    Attributes
    ----------
    vocabulary_ : list of str
    vectors_ : ndarray of shape (n_words, n_dims)
    average_ : ndarray of shape (2 * n_dims,)
    """

    _learned = ("vocabulary_", "vectors_", "average_")

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_dims": [Interval(Integral, 1, None, closed="left")]
    }

    def __init__(self, path: str | None = None, *, n_dims: int = 100) -> None:
        self.path = path
        self.n_dims = n_dims

    def check_installed(self) -> None:
        _check_parser("word2vec")
        if not hasattr(self, "vectors_"):
            require("gensim", "word2vec")
            if self.path is not None and not Path(self.path).is_file():
                raise ValueError(f"{self.path}: no such file. Name a file of vectors in word2vec's format.")

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"path": self.path and Path(self.path).name}

    def fit(self, scripts: Scripts, y: None = None) -> Self:
        """Train or load the vectors for a list of scripts, each a list of lines."""
        self._validate_params()
        self.check_installed()
        sentences = _parse(all_lines(scripts))
        corpus = [[_lemma(word) for word in sentence] for sentence in sentences]
        known = self._train(corpus) if self.path is None else _load_vectors(self.path)
        met = {word for line in corpus for word in line if word in known}
        # Of a repeated word gensim keeps the first vector, and lists None for each of the others.
        common = [word for word in known.index_to_key[:_COMMON_WORDS] if word is not None]
        self.vocabulary_ = sorted(met.union(common))
        if not self.vocabulary_:
            raise ValueError(f"{self.path}: it holds no words. Name a file of English vectors.")
        vectors = known[self.vocabulary_]
        if len(broken := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
            word = self.vocabulary_[broken[0]]
            raise ValueError(f"{self.path}: the vector of {word!r} is not finite. Correct or remove it.")
        # Vectors trained on little text all point much the same way; their differences carry the meaning.
        self.vectors_ = normalize(vectors - vectors.mean(axis=0) if len(vectors) > 1 else vectors)
        lines = self._vectors(sentences)
        if not lines.any():
            raise ValueError(f"{self.path}: it has no verb or object of the scripts. Use English vectors.")
        self.average_ = normalize(lines.mean(axis=0, keepdims=True))[0]
        return self

    def transform(self, scripts: Scripts) -> list[np.ndarray]:
        """Return one ``(n_lines, 2 * n_dims)`` array for each script."""
        check_is_fitted(self)
        self.check_installed()
        vectors = self._vectors(_parse(all_lines(scripts)))
        is_unknown = np.count_nonzero(vectors, axis=1) == 0
        warn_of_unknown_lines(is_unknown, scripts)
        vectors[is_unknown] = self.average_
        return split_by_script(vectors, scripts)

    def _train(self, corpus: list[list[str]]) -> Any:
        epochs = int(np.clip(3e6 / max(sum(map(len, corpus)), 1), 5, 200))
        word2vec = require("gensim.models", "word2vec").Word2Vec
        # One worker, because several give different vectors each time.
        return word2vec(corpus, vector_size=self.n_dims, min_count=1, sg=1, epochs=epochs, workers=1).wv

    def _vectors(self, sentences: list[Any]) -> np.ndarray:
        row_of = {word: row for row, word in enumerate(self.vocabulary_)}
        rows = np.array([[row_of.get(word, -1) for word in _verb_and_object(line)] for line in sentences])
        return (self.vectors_[rows] * (rows >= 0)[..., None]).reshape(len(rows), -1)


def _load_vectors(path: str) -> Any:
    load = require("gensim.models", "word2vec").KeyedVectors.load_word2vec_format
    binary = str(path).lower().endswith((".bin", ".bin.gz"))
    try:
        return load(str(Path(path).resolve()), binary=binary, encoding="utf-8-sig")
    except (ValueError, EOFError, OSError) as error:
        raise ValueError(
            f"{path}: not in word2vec's format ({error}). It needs a line with the number of words and of "
            "dimensions, then a word and its numbers on each line, in UTF-8. Binary files must end in .bin."
        ) from error


def _check_parser(extra: str) -> None:
    require("spacy", extra)
    if find_spec(_PARSER) is None:
        raise ImportError(f"This needs spaCy's English model. Run: python -m spacy download {_PARSER}")


@cache
def _parser() -> Any:
    return require("spacy", "spacy").load(_PARSER, exclude=["ner"])


def _parse(lines: list[str]) -> list[Any]:
    texts = {line: " ".join(line.split()) or "." for line in lines}
    parsed = dict(zip(texts, _parser().pipe(texts.values()), strict=True))
    # The parser reads orders such as "Dice tomatoes" as noun phrases, until they are given a subject.
    verbless = [line for line, words in parsed.items() if not any(word.pos_ == "VERB" for word in words)]
    orders = _parser().pipe(f"They {texts[line][0].lower()}{texts[line][1:]}" for line in verbless)
    for line, words in zip(verbless, orders, strict=True):
        if (words[1].pos_, words[1].dep_) == ("VERB", "ROOT"):
            parsed[line] = words[1:]
    return [parsed[line] for line in lines]


def _verb_and_object(sentence: Any) -> tuple[str, str]:
    """Return the lemmas of the root verb and of its direct object, which may be empty."""
    roots = [word for word in sentence if word.dep_ == "ROOT"]
    verb = next((word for word in [*roots, *sentence] if word.pos_ == "VERB"), roots[0])
    # In "washes and peels the carrot", the object hangs on the second verb.
    objects = (word for head in (verb, *verb.conjuncts) for word in head.children if word.dep_ == "dobj")
    return _lemma(verb), next(map(_lemma, objects), "")


def _lemma(word: Any) -> str:
    return (word.lemma_ or word.text).lower()
