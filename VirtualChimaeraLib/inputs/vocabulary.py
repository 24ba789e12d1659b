"""The words that people use for the parts of a heart, and the label schemes of public data sets."""

import json
import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

from ..anatomy.description import ASSETS
from ..runtime.records import from_json

_CAMEL_CASE_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")  # Left|Ventricle, LV|Wall
_CHAMBER_JOINT = re.compile(r"(?<![a-z])([lr][va])(?=myo|endo|epi|cavity|blood|wall|pool)", re.IGNORECASE)  # LV|myo
_LETTERS = re.compile(r"[^\W\d_]+")


@dataclass(frozen=True)
class Vocabulary:
    """The contents of assets/labels.json."""

    schemes: dict[str, dict[str, str]]  # each built-in scheme's regions, by label
    scheme_spellings: dict[str, str]  # from another name of a scheme to its usual one
    phrases: dict[str, str]  # from words that mean something only together, to the usual ones
    abbreviations: dict[str, str]  # from a word to the words that it stands for
    filler_words: list[str]  # words that do not change which region a name means
    processing_words: list[str]  # words that say what was done to a file, and not whose it is
    phase_words: list[str]
    lesion_words: list[str]  # for diseased muscle, which data sets label apart from the rest of the wall
    whole_heart_words: list[str]
    other_things: list[str]  # words that mark the mask of another organ
    piece_words: list[str]  # beside a part's name, these make it the name of something else, as in "LV scar"
    names: dict[str, str]  # from a common name to its regions, joined by "+"


@cache
def load_vocabulary() -> Vocabulary:
    contents = json.loads((ASSETS / "labels.json").read_bytes())
    return from_json(Vocabulary, contents, strict=True)


def words_of(name: str) -> list[str]:
    """In lower case, and without numbers."""
    spaced = _CHAMBER_JOINT.sub(r"\1 ", unicodedata.normalize("NFC", name))
    return _LETTERS.findall(_CAMEL_CASE_JOINT.sub(" ", spaced).lower())


@lru_cache(maxsize=4096)
def meaning_of_name(name: str) -> frozenset[str]:
    """A name's meaning, whatever its case, word order, separators, numbering and abbreviations."""
    vocabulary = load_vocabulary()
    text = f" {' '.join(words_of(name))} "
    for phrase, usual_words in vocabulary.phrases.items():
        text = text.replace(f" {phrase} ", f" {usual_words} ")
    words: list[str] = []
    for word in text.split():
        words += vocabulary.abbreviations.get(word, word).split()
    return frozenset(words).difference(vocabulary.filler_words)


def names_something_else(name: str) -> bool:
    """Whether a file's name says that it is the mask of another organ."""
    words = set(re.findall(r"[a-z]+", name.lower()))
    return not words.isdisjoint(load_vocabulary().other_things)


def changes_meaning(text: str) -> bool:
    """Whether a part's name means something else with these words beside it."""
    vocabulary = load_vocabulary()
    return not meaning_of_name(text).isdisjoint([*vocabulary.piece_words, *vocabulary.other_things])


def names_whole_heart(name: str) -> bool:
    has_heart_word = not set(words_of(name)).isdisjoint(load_vocabulary().whole_heart_words)
    return has_heart_word and not changes_meaning(name)


def names_lesion(name: str) -> bool:
    """Whether it names diseased muscle of the LV, as "scar" and "myocardial infarction" do."""
    words = meaning_of_name(name) - meaning_of_name("LV wall")
    return bool(words) and words <= set(load_vocabulary().lesion_words)
