"""The words that people use for the parts of a heart, and the label schemes of public data sets."""

import json
import re
from dataclasses import dataclass
from functools import cache

from ..anatomy.description import ASSETS
from ..runtime.records import from_json

_CAMEL_CASE_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")  # Left|Ventricle, LV|Wall
_LETTERS = re.compile(r"[^\W\d_]+")


@dataclass(frozen=True)
class Vocabulary:
    """The contents of assets/labels.json."""

    schemes: dict[str, dict[str, str]]  # each built-in scheme's regions, by label
    scheme_spellings: dict[str, str]  # from another name of a scheme to its usual one
    abbreviations: dict[str, str]  # from a word to the words that it stands for
    filler_words: list[str]  # words that do not change which region a name means
    other_things: list[str]  # words that mark the mask of another organ
    names: dict[str, str]  # from a common name to its regions, joined by "+"


@cache
def load_vocabulary() -> Vocabulary:
    contents = json.loads((ASSETS / "labels.json").read_bytes())
    return from_json(Vocabulary, contents, strict=True)


def meaning_of_name(name: str) -> frozenset[str]:
    """A name's meaning, whatever its case, word order, separators, numbering and abbreviations."""
    vocabulary = load_vocabulary()
    spaced = _CAMEL_CASE_JOINT.sub(" ", name).lower()
    words: list[str] = []
    for word in _LETTERS.findall(spaced):
        words += vocabulary.abbreviations.get(word, word).split()
    return frozenset(words).difference(vocabulary.filler_words)


def names_something_else(name: str) -> bool:
    """Whether a file's name says that it is the mask of another organ."""
    words = set(re.findall(r"[a-z]+", name.lower()))
    return not words.isdisjoint(load_vocabulary().other_things)
