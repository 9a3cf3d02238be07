"""Split text into words and normalise them, for the search index, for queries and for names.

Neither database has a say in what a word is, so both find the same. The index stores what `split` gives:
a change to its output needs a migration that rebuilds the index.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

import regex
from Stemmer import Stemmer

#: Longer words are cut: a key of PostgreSQL's index has at most 2,700 bytes, and normalising accents is quadratic.
_LONGEST_WORD = 200
_LAST_CASED = 0x1FFFF  # No later character has a case.
#: Stands between two runs of characters, so that a word is not found across a space or a comma.
_BREAK = "\u00b7"

# These scripts put no space between words, or (Korean) none before a particle. Each character is indexed as a word,
# and a query is a phrase of them. A dictionary would split a word differently from one sentence to the next.
_UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Bopomofo}\p{Yi}\p{lb=SA}\u30fc\uff70\u3006]&&[\p{L}\p{Nl}]]"
_INVISIBLE = r"\p{Default_Ignorable_Code_Point}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}--{_INVISIBLE}]"
_WORD = regex.compile(
    rf"(?P<character>(?={_UNSPACED})\X{_INVISIBLE}*)"
    rf"|{_LETTER}[{_LETTER}\p{{M}}[{_INVISIBLE}--\u200b]]*"
    r"|\p{Extended_Pictographic}",
    regex.VERSION1,
)
_HAS_UNSPACED = regex.compile(_UNSPACED, regex.VERSION1)
_ASCII_WORD = re.compile(f"([a-z0-9]{{1,{_LONGEST_WORD}}})[a-z0-9]*")
# Accents, and the vowel signs that Hebrew and Arabic writers usually leave out. In other scripts a mark spells a word.
_OPTIONAL = regex.compile(rf"[\u0300-\u036f\u0640{_INVISIBLE}[[\u0591-\u06ed]&&\p{{Mn}}]]+", regex.VERSION1)
# Unicode does not decompose these, though readers take them for accented forms.
_PLAIN_LETTERS = str.maketrans("\u0131\u0142\u00f8\u0111", "ilod")


class Word(NamedTuple):
    normalised: str
    start: int
    end: int


def fold_case(name: str) -> str:
    """Unicode's canonical caseless form: equal for names that differ only in case or in how accents are encoded."""
    return unicodedata.normalize("NFD", name).casefold()


@cache
def case_foldings() -> dict[str, str]:
    """Each character of decomposed text that `fold_case` changes, and what it becomes."""
    cased = (each for each in map(chr, range(_LAST_CASED)) if each.casefold() != each)
    return {each: each.casefold() for each in cased if unicodedata.is_normalized("NFD", each)}


def split(text: str) -> list[str]:
    """The words of a text, without case, accents or English endings."""
    if text.isascii():  # Most text is, and this is several times quicker.
        return list(map(_stem, _ASCII_WORD.findall(text.lower())))
    # Often only a quotation mark or a name is not ASCII, and the stretches between those can still take the quick way.
    stretches = [" ".join(chunks) for _, chunks in groupby(text.split(), str.isascii)]
    if len(stretches) > 1 and not any(_HAS_UNSPACED.search(each) for each in stretches if not each.isascii()):
        return [word for each in stretches for word in split(each)]
    return [word.normalised for word in locate(text)]


def locate(text: str) -> Iterator[Word]:
    """As `split`, with where each word stands in the text."""
    run_end = None
    for found in _WORD.finditer(text):
        start, end = found.span()
        if found["character"] and run_end is not None and run_end != start:
            yield Word(_BREAK, run_end, start)
        run_end = end if found["character"] else None
        for normalised in _normalise(found[0][:_LONGEST_WORD]):
            yield Word(normalised, start, end)


@lru_cache(maxsize=4096)
def _normalise(word: str) -> tuple[str, ...]:
    """One written word can be several, as a fraction or a ligature is."""
    folded = unicodedata.normalize("NFKD", fold_case(unicodedata.normalize("NFKD", word)))
    plain = unicodedata.normalize("NFC", _OPTIONAL.sub("", folded).translate(_PLAIN_LETTERS))
    return tuple(_stem(found[0][:_LONGEST_WORD]) for found in _WORD.finditer(plain))


@lru_cache(maxsize=16384)
def _stem(word: str) -> str:
    # A stemmer may not be shared between threads, and one without a cache costs almost nothing to make.
    stem: str = Stemmer("english", 0).stemWord(word)
    return stem
