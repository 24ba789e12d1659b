"""Which of a file's labels or names is which region of the atlas."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from ..anatomy.describing import heart_anatomy
from ..anatomy.description import ASSETS, Anatomy
from ..runtime.errors import InputError

# The regions that one label covers together. Empty for a label that is to be ignored.
type Structure = tuple[str, ...]

type Labels = str | Mapping[Any, str] | None  # a scheme as the user gives it

IGNORE = "ignore"
ANY_OTHER = "*"
_MOST_LISTED = 30


@cache
def _vocabulary() -> dict[str, Any]:
    vocabulary: dict[str, Any] = json.loads((ASSETS / "labels.json").read_bytes())
    return vocabulary


def scheme_names() -> list[str]:
    return list(_vocabulary()["schemes"])


def _words(name: str) -> frozenset[str]:
    """A name's meaning, whatever its case, word order, separators, numbering and abbreviations."""
    vocabulary = _vocabulary()
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name).lower()
    expanded = " ".join(vocabulary["abbreviations"].get(word, word) for word in re.findall(r"[^\W\d_]+", spaced))
    return frozenset(expanded.split()) - set(vocabulary["filler_words"])


@cache
def _meanings(regions: tuple[str, ...]) -> dict[frozenset[str], Structure]:
    names = {region: region for region in regions} | _vocabulary()["names"]
    structures = {_words(name): tuple(meaning.split("+")) for name, meaning in names.items()}
    uses = Counter(map(_words, regions))  # lobe_1 and lobe_2 read alike, so neither is known by its words
    return {w: structure for w, structure in structures.items() if set(structure) <= set(regions) and w and uses[w] < 2}


def names_something_else(name: str) -> bool:
    """Whether a file's name says that it is the mask of another organ."""
    return bool(set(re.findall(r"[a-z]+", name.lower())) & set(_vocabulary()["other_things"]))


def region_name(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def structure_named(name: str, anatomy: Anatomy) -> Structure | None:
    """What a name such as "Left ventricle" means, or None if it means nothing in this atlas."""
    if set(spelt := tuple(map(region_name, name.split("+")))) <= set(anatomy.labelled_regions):
        return spelt
    return _meanings(anatomy.labelled_regions).get(_words(name))


def name_of(structure: Structure) -> str:
    return "+".join(structure)


def terminology_in(tags: str) -> str:
    """The type and its modifier in a Slicer terminology entry, in words."""
    entry = tags.partition("TerminologyEntry:")[2].partition("|")[0]
    return " ".join(code.rpartition("^")[2] for code in entry.split("~")[2:4]).strip()


@dataclass(frozen=True)
class Label:
    """Something that a file outlines."""

    names: tuple[str, ...]  # the most trusted first
    value: int | None
    size: str  # helps the user to tell what it is

    @property
    def is_named(self) -> bool:
        """False for a name such as "Segment_3", which says nothing."""
        return bool(self.names) and not _words(self.names[0]) <= {"segment", "roi", "region", "structure", "curve"}

    def __str__(self) -> str:
        return self.names[0] if self.names else str(self.value)


@dataclass(frozen=True)
class Scheme:
    """The user's statement of what labels mean. Keys are label values or names, in lower case."""

    anatomy: Anatomy
    meanings: dict[str, Structure]

    @classmethod
    def parse(cls, labels: str | Mapping[Any, str] | None, anatomy: Anatomy) -> "Scheme":
        """Accepts a built-in name, a list such as `1=la_blood,2=lv_wall`, both joined by a comma, or a mapping."""
        pairs = pairs_in(labels) if isinstance(labels, str) else labels or {}
        meanings = {}
        for key, name in pairs.items():
            structure = () if name.strip().lower() == IGNORE else structure_named(name.strip(), anatomy)
            if structure is None and anatomy.is_heart and structure_named(name.strip(), heart_anatomy()):
                structure = ()  # a lab's own heart atlas need not have every region of a scheme
            if structure is None:
                regions = ", ".join(anatomy.labelled_regions)
                raise InputError(f"Label {key}: '{name}' is not a region. Use '{IGNORE}' or one of: {regions}.")
            meanings[str(key).strip().lower()] = structure
        return cls(anatomy, meanings)

    def on(self, anatomy: Anatomy) -> "Scheme":
        """For an atlas with fewer regions, whose lack makes a label one to ignore."""
        kept = set(anatomy.regions)
        return Scheme(anatomy, {key: own if set(own) <= kept else () for key, own in self.meanings.items()})

    def of_value(self, value: int) -> Structure | None:
        return self.meanings.get(str(value))

    def of_names(self, *names: str) -> Structure | None:
        """The meaning of something that has names, the most trusted first. What the user said comes before all."""
        stated = (self.meanings.get(name.strip().lower()) for name in names)
        known = (structure_named(name, self.anatomy) for name in names)
        return next((structure for structure in (*stated, *known) if structure is not None), None)

    def meanings_of(self, labels: Sequence[Label]) -> list[Structure | None]:
        """The structure of each of one file's labels; None where that is unclear.

        Beside names that mean something, other names are other organs. A bare number could be anything.
        """
        by_name = [self.of_names(*label.names) for label in labels]
        meanings = []
        for label, meaning in zip(labels, by_name, strict=True):
            if meaning is None and any(by_name) and label.is_named:
                meaning = ()
            elif meaning is None and label.value is not None:
                meaning = self.of_value(label.value)
            meanings.append(self.meanings.get(ANY_OTHER) if meaning is None else meaning)
        return meanings

    def resolve(self, labels: Sequence[Label]) -> list[Structure]:
        """Likewise, or an error that lists the labels that are unclear."""
        if not labels:
            raise InputError("it outlines nothing. Check that it was saved with its contents.")
        meanings = self.meanings_of(labels)
        unclear = [label for label, meaning in zip(labels, meanings, strict=True) if meaning is None]
        if unclear or not any(meanings):
            raise _unclear(unclear or labels, self.anatomy)
        return [meaning or () for meaning in meanings]


def pairs_in(text: str) -> dict[str, str]:
    """A scheme's text as a mapping from label to the name of a region."""
    vocabulary = _vocabulary()
    schemes = {re.sub(r"\W|_", "", name): pairs for name, pairs in vocabulary["schemes"].items()}
    pairs: dict[str, str] = {}
    stated: dict[str, str] = {}
    for item in filter(str.strip, re.split("[,;]", text)):
        key, equals, name = (piece.strip() for piece in item.rpartition("="))
        spelling = re.sub(r"\W|_", "", name.lower())
        if equals and stated.setdefault(key, name) != name:
            raise InputError(f"Label {key} is given twice, as {stated[key]} and as {name}. Keep one.")
        if not equals:
            scheme = schemes.get(vocabulary["scheme_spellings"].get(spelling, spelling))
            if scheme is None:
                known = ", ".join(scheme_names())
                raise InputError(f"'{name}' is not a label scheme. Use one of {known}, or a list such as 1=la_blood.")
            pairs |= scheme
    return pairs | stated


def _unclear(labels: Sequence[Label], anatomy: Anatomy) -> InputError:
    listed = ", ".join(f"{label} ({label.size})" for label in labels[:_MOST_LISTED])
    more = f" and {len(labels) - _MOST_LISTED} more" if len(labels) > _MOST_LISTED else ""
    remedy = f"Name a label scheme ({', '.join(scheme_names())}) or give" if anatomy.is_heart else "Give"
    example = next(iter(anatomy.chambers.values()), anatomy.regions[1])
    return InputError(
        f"it is unclear which part these labels are: {listed}{more}. "
        f"{remedy} a list such as {labels[0]}={example},{ANY_OTHER}={IGNORE}."
    )
