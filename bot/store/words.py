"""How searches compare words. SQLite folds the case of ASCII alone and PostgreSQL by its locale,
so this is not left to SQL."""

import unicodedata

# What people type around a word: quotes, a comma, the @ of a mention.
AROUND = "\"'`,@\u2018\u2019\u201c\u201d"


def folded(text: str) -> str:
    # The capital of Turkish i folds to an i with a second dot.
    once = unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i")
    return unicodedata.normalize("NFKC", once)


def typed_words(text: str) -> list[str]:
    return [word.strip(AROUND) or word for word in folded(text).split()]
