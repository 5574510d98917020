"""Warnings that are about particular streams."""

from collections.abc import Callable, Sequence


class StreamWarning(UserWarning):
    """A verdict that names streams.

    Attributes
    ----------
    indices : list of int
        Their positions in ``X``.
    """

    def __init__(self, text: str, indices: Sequence[int]) -> None:
        """``text`` has a pair of braces for each stream that it names."""
        super().__init__(text, list(indices))
        self._text = text
        self.indices = list(indices)

    def naming(self, name: Callable[[int], str]) -> str:
        """The message, with each stream called by ``name(index)``."""
        return self._text.format(*map(name, self.indices))

    def __str__(self) -> str:
        return self.naming("Stream {}".format)


class MismatchWarning(StreamWarning):
    """A script does not seem to describe its recording."""


class SameOrderWarning(StreamWarning):
    """The scripts share one order and none is timed, so the times are a guess. Names the one to time."""


class OddRecordingWarning(StreamWarning):
    """Some recordings are on another scale than the rest, or have frames far outside the usual range."""


class UnseenLabelWarning(StreamWarning):
    """A script holds a label that the model was not fitted on."""


class UnknownWordsWarning(StreamWarning):
    """Some lines have no word that the text features were fitted on."""
