"""Did-you-mean, at a cost per word that does not grow with the number of choices.

Two words are a slip apart when dropping at most one letter from each makes them equal, which
covers a missing, extra, wrong or swapped letter and takes a few dictionary look-ups to find.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

_LONGEST_WORD = 128
_FEW_CHOICES = 32
_LIKENESS = 0.75


def _shortenings(word: str) -> list[str]:
    return [word[:i] + word[i + 1 :] for i in range(len(word))]


class Speller:
    """Finds the choice that a word was meant to be. On a tie the earlier choice wins."""

    def __init__(self, choices: Iterable[str]) -> None:
        self._choices = {choice.lower(): choice for choice in choices}

    @cached_property
    def _index(self) -> dict[str, tuple[int, str]]:
        ranked = list(enumerate(self._choices.values()))
        return {
            form: entry
            for entry in reversed(ranked)
            for form in (entry[1].lower(), *_shortenings(entry[1].lower()))
        }

    @cached_property
    def _pairs(self) -> dict[str, set[tuple[str, str]]]:
        return {choice: set(pairwise(folded)) for folded, choice in self._choices.items()}

    def slip(self, word: str) -> str | None:
        """The choice that differs from the word by letter case or one keystroke."""
        word = word.lower()
        if word in self._choices or len(word) > _LONGEST_WORD:
            return self._choices.get(word)
        index = self._index
        found = [index[form] for form in (word, *_shortenings(word)) if form in index]
        return min(found)[1] if found else None

    def nearest(self, word: str) -> str | None:
        """A slip or, among a few choices, one that shares most of its pairs of letters."""
        found = self.slip(word)
        if found or len(self._choices) > _FEW_CHOICES or len(word) > _LONGEST_WORD:
            return found
        # difflib would cost more than reading the file does.
        own = set(pairwise(word.lower()))
        best = _LIKENESS
        for choice, pairs in self._pairs.items():
            likeness = 2 * len(own & pairs) / (len(own) + len(pairs) or 1)
            if likeness > best:
                best, found = likeness, choice
        return found
