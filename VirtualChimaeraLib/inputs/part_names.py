"""Which regions of an atlas a name means, and finding such a name among other words."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from ..anatomy.description import Anatomy
from .vocabulary import changes_meaning, load_vocabulary, meaning_of_name, words_of

# The regions that one label covers together. Empty for a label that is to be ignored.
type Structure = tuple[str, ...]

WORD = re.compile(r"(?:[^\W_]|[\u0300-\u036f])+")  # with the accents that macOS stores apart from their letters
_SEPARATORS = "_-. "
_MOST_INITIALS = 2
_MOST_WORDS = 8  # in the name of a part


class SplitName(NamedTuple):
    """A name such as "p1_LV_smoothed", in three pieces."""

    before: str
    part: str
    after: str


@cache
def _structures_by_words(regions: tuple[str, ...]) -> dict[frozenset[str], Structure]:
    """What can be named in an atlas that has these regions."""
    names = {region: region for region in regions} | load_vocabulary().names
    structures = {meaning_of_name(name): tuple(meaning.split("+")) for name, meaning in names.items()}
    region_counts = Counter(meaning_of_name(region) for region in regions)
    known = {}
    for words, structure in structures.items():
        is_in_atlas = set(structure) <= set(regions)
        is_ambiguous = region_counts[words] > 1  # lobe_1 and lobe_2 read alike, so neither is known by its words
        if words and is_in_atlas and not is_ambiguous:
            known[words] = structure
    return known


def region_name(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def structure_named(name: str, anatomy: Anatomy) -> Structure | None:
    """What a name such as "Left ventricle" means, or None if it means nothing in this atlas."""
    as_regions = tuple(region_name(part) for part in name.split("+"))
    if set(as_regions) <= set(anatomy.labelled_regions):
        return as_regions
    return _structures_by_words(anatomy.labelled_regions).get(meaning_of_name(name))


def name_of(structure: Structure) -> str:
    return "+".join(structure)


def split_name(name: str, is_part: Callable[[str], bool]) -> SplitName | None:
    """Find the words that name a part: those that end the name, or else the longest run of them anywhere."""
    words = list(WORD.finditer(name))
    endings = [(word.start(), len(name)) for word in words[-_MOST_WORDS:]]
    runs = []
    for length in range(_MOST_WORDS, 0, -1):
        runs += [(first.start(), last.end()) for first, last in zip(words, words[length - 1 :], strict=False)]
    for start, stop in (*endings, *runs):
        split = SplitName(name[:start].rstrip(_SEPARATORS), name[start:stop], name[stop:].strip(_SEPARATORS))
        if is_part(split.part) and _keeps_its_meaning(split):
            return split
    return None


def _keeps_its_meaning(split: SplitName) -> bool:
    """It does not in "descending aorta" or "LV scar". Words farther in front belong to the subject's name."""
    word_in_front = "".join(words_of(split.before)[-1:]) if split.before[-1:].isalpha() else ""
    is_initials = len(word_in_front) <= _MOST_INITIALS
    is_vein = word_in_front == "v"  # as TG-263 has it
    return not (is_vein or (changes_meaning(word_in_front) and not is_initials) or changes_meaning(split.after))


def telling_words(text: str) -> str:
    """The words that may tell one subject or phase from another: "ED_2", for "ED_smoothed_2"."""
    vocabulary = load_vocabulary()
    idle_words = {*vocabulary.filler_words, *vocabulary.processing_words}
    return "_".join(word for word in WORD.findall(text) if word.lower() not in idle_words)


def marks_of(text: str) -> frozenset[str]:
    """The words that surely tell subjects or phases apart: those with numbers, and the names of phases."""
    words = WORD.findall(text.lower())
    return frozenset(word for word in words if re.search(r"\d", word) or word in load_vocabulary().phase_words)


def unknown_words(text: str) -> str:
    """Those that could mean anything."""
    marks = marks_of(text)
    return " ".join(word for word in WORD.findall(telling_words(text)) if word.lower() not in marks)
