"""Bags of words, in any language."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from ..streams import UnknownWordsWarning
from .base import Transformer

Scripts = Sequence[Sequence[str]]

# Han and Hangul, where one character can be a word.
_SYLLABLES = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff\uac00-\ud7af]")
# Thai, Lao, Tibetan, Burmese, Khmer and kana: also written without spaces, but one character says little.
_UNSPACED_LETTERS = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff]")
_AVERAGE_TERMS = 16
_STEM_LENGTHS = (3, 5)


class BagOfWords(Transformer):
    """Tf-idf of each line's words and their beginnings.

    Beginnings let "walks" and "walking" share a feature without a stemmer for the language. Text written
    without spaces is cut into overlapping pairs of characters. A line with no known word gets a
    warning, and the strongest terms of the average line, because the zero vector stands for background.

    Attributes
    ----------
    vocabulary_ : list of str
        The term of each column.
    idf_ : ndarray of shape (n_dims,)
        The weight of each term.
    average_ : ndarray of shape (n_dims,)
        The mean vector of the fitted lines.
    """

    _learned = ("vocabulary_", "idf_", "average_")

    def fit(self, scripts: Scripts, y: None = None) -> Self:
        """Learn the vocabulary from a list of scripts, each a list of lines."""
        terms = self._terms(all_lines(scripts))
        counts = Counter(term for line in terms for term in set(line))
        self.vocabulary_ = sorted(counts)
        self.idf_ = 1 + np.log(len(terms) / np.array([counts[term] for term in self.vocabulary_]))
        self.average_ = np.asarray(self._vectors(terms).mean(axis=0)).ravel()
        return self

    def transform(self, scripts: Scripts) -> list[sparse.csr_matrix]:
        """Return one sparse ``(n_lines, n_dims)`` matrix for each script."""
        check_is_fitted(self)
        vectors = self._vectors(self._terms(all_lines(scripts)))
        is_unknown = vectors.getnnz(axis=1) == 0
        warn_of_unknown_lines(is_unknown, scripts)
        # The whole average has every term, and would make the matrix dense.
        commonest = np.argsort(-self.average_, kind="stable")[:_AVERAGE_TERMS]
        average = sparse.csr_matrix(self.average_ * np.isin(np.arange(len(self.average_)), commonest))
        return split_by_script(vectors + sparse.csr_matrix(is_unknown[:, None]) @ average, scripts)

    def _terms(self, lines: list[str]) -> list[list[str]]:
        return [_line_terms(line) for line in lines]

    def _vectors(self, terms: list[list[str]]) -> sparse.csr_matrix:
        present = CountVectorizer(analyzer=list, vocabulary=self.vocabulary_, binary=True).transform(terms)
        return normalize(sparse.csr_matrix(present.multiply(self.idf_)))


def all_lines(scripts: Scripts) -> list[str]:
    """Check a list of scripts, and join their lines in one list."""
    for index, script in enumerate(scripts):
        if isinstance(script, str) or not all(isinstance(line, str) for line in script):
            raise ValueError(
                f"Script {index} is not a list of lines. Pass [['first line', 'second line'], ...]."
            )
    lines = [line for script in scripts for line in script]
    if not lines:
        raise ValueError("The scripts have no lines.")
    return lines


def warn_of_unknown_lines(is_unknown: np.ndarray, scripts: Scripts) -> None:
    """``is_unknown`` has an entry for each of :func:`all_lines`."""
    by_script = split_by_script(is_unknown, scripts)
    indices = [index for index, own in enumerate(by_script) if own.any()]
    if indices:
        first = int(np.argmax(by_script[indices[0]]))
        line = repr(scripts[indices[0]][first][:80]).replace("{", "{{").replace("}", "}}")
        more = f" Nor those of {is_unknown.sum() - 1} more line(s)." if is_unknown.sum() > 1 else ""
        text = (
            f"{{}}: this model knows none of these words: {line}.{more} Such lines are placed by their order "
            "alone. Use the words of the training scripts, or train again."
        )
        warnings.warn(UnknownWordsWarning(text, indices), stacklevel=4)


def split_by_script(vectors: Any, scripts: Scripts) -> list[Any]:
    """Undo :func:`all_lines` on a matrix with one row for each line."""
    offsets = np.cumsum([0, *map(len, scripts)])
    return [vectors[start:stop] for start, stop in pairwise(offsets)]


def _line_terms(line: str) -> list[str]:
    line = unicodedata.normalize("NFKC", line).casefold()
    terms: list[str] = []
    for kind, characters in groupby(line, _kind):
        run = "".join(characters)
        if kind == "word":
            terms += [run, *(run[:length] for length in _STEM_LENGTHS)]
        elif kind == "unspaced":
            terms += [run[i : i + 2] for i in range(max(len(run) - 1, 1))] + _SYLLABLES.findall(run)
        elif kind == "number":
            terms.append(run)
        elif kind == "symbol":
            terms += run
    return terms or [line.strip()]


def _kind(character: str) -> str | None:
    # The re module's \w would break Hindi or Thai words at each combining mark.
    category = unicodedata.category(character)
    if category[0] in "LM":
        return "unspaced" if _SYLLABLES.match(character) or _UNSPACED_LETTERS.match(character) else "word"
    return "number" if category[0] == "N" else "symbol" if category == "So" else None
