"""Which of a file's labels or names is which region of the atlas."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..anatomy.describing import heart_anatomy
from ..anatomy.description import Anatomy
from ..runtime.errors import InputError, blaming
from ..runtime.names import suggestion
from .label import Label
from .label_tables import TABLE_SUFFIXES, LabelNames, read_label_names
from .part_names import (
    SplitName,
    Structure,
    name_of,
    region_name,
    split_name,
    structure_named,
    telling_words,
    unknown_words,
)
from .vocabulary import load_vocabulary, meaning_of_name

type Labels = str | Path | Mapping[Any, str] | None  # a scheme as the user gives it

IGNORE = "ignore"
ANY_OTHER = "*"  # stands in a scheme for every label that it does not list
TABLE = "@table"  # in a scheme's pairs, the key of the file that names the labels


def scheme_names() -> list[str]:
    return list(load_vocabulary().schemes)


def scheme_labels() -> dict[str, dict[str, str]]:
    """For each built-in scheme, the region that each label means. The label `*` stands for all the others."""
    return {name: dict(regions) for name, regions in load_vocabulary().schemes.items()}


class Meaning(NamedTuple):
    """What a label is taken for."""

    structure: Structure | None  # empty if it is passed over, and None if that is unclear
    why: str = ""  # it is passed over, unclear, or taken for another part than its name says
    unknown_words: str = ""  # that follow the part in its name

    @classmethod
    def stated(cls, structure: Structure | None) -> "Meaning":
        """As a scheme or a name has it."""
        return cls(structure, "the label scheme ignores it" if structure == () else "")


@dataclass(frozen=True)
class Scheme:
    """The user's statement of what labels mean. Keys are label values or names, in lower case."""

    anatomy: Anatomy
    meanings: dict[str, Structure]
    label_names: LabelNames = field(default_factory=dict)  # from a table

    @classmethod
    def parse(cls, labels: Labels, anatomy: Anatomy, folder: Path = Path()) -> "Scheme":
        """Accepts a built-in name, a table's path from `folder`, a list such as `1=la_blood`, or a mapping."""
        pairs = pairs_in(labels, folder)
        label_names = names_in_table(pairs.pop(TABLE, None))
        meanings = {}
        for label, name in pairs.items():
            key = str(label).strip().lower()
            meanings[key] = _stated_structure(label, name, anatomy)
        return cls(anatomy, meanings, label_names)

    def on(self, anatomy: Anatomy) -> "Scheme":
        """This scheme for an atlas with fewer regions. A label whose region is lacking there is ignored."""
        regions = set(anatomy.regions)
        meanings = {key: structure if set(structure) <= regions else () for key, structure in self.meanings.items()}
        return replace(self, anatomy=anatomy, meanings=meanings)

    @property
    def numbers(self) -> list[int]:
        """The label values that it gives a region."""
        return [int(key) for key, structure in self.meanings.items() if key.isdecimal() and structure]

    def of_value(self, value: int) -> Structure | None:
        return self.meanings.get(str(value))

    def of_names(self, *names: str) -> Structure | None:
        """The meaning of something that has names, the most trusted first. What the user said comes before all."""
        for name in names:
            stated = self.meanings.get(name.strip().lower())
            if stated is not None:
                return stated
        for name in names:
            known = structure_named(name, self.anatomy)
            if known is not None:
                return known
        return None

    def split(self, name: str) -> SplitName | None:
        """A name that has a part's among other words, as "p1_LV_smoothed" does."""
        return split_name(name, self._names_a_part)

    def names_of_file(self, stem: str, part: str) -> tuple[str, ...]:
        """What a file is called without its subject's name: "LV_smoothed", for p1_LV_smoothed."""
        split = self.split(stem)
        if split is None or not split.after:
            return (part or stem,)
        name = stem[len(split.before) :].lstrip("_-. ")
        return (name, split.part) if ANY_OTHER in self.meanings else (name,)

    def _names_a_part(self, text: str) -> bool:
        """A number is taken for a subject's, unless it is within a name that the user stated."""
        if text.lower() in self.meanings and not text.isdigit():
            return True
        return not re.search(r"\d", text) and bool(self.of_names(text))

    def meanings_of(self, labels: Sequence[Label]) -> list[Meaning]:
        """What each of one subject's labels is taken for.

        Beside names that mean something, other names are other organs. A bare number could be anything.
        """
        by_name = self._by_name(labels)
        some_name_is_known = any(meaning and meaning.structure for meaning in by_name)
        meanings = []
        for label, meaning in zip(labels, by_name, strict=True):
            if meaning is None and some_name_is_known and label.is_named:
                meaning = Meaning((), "the heart as a whole" if label.names_whole_heart else "no part of the atlas")
            if meaning is None:
                by_value = None if label.value is None or label.names_whole_heart else self.of_value(label.value)
                meaning = Meaning.stated(self.meanings.get(ANY_OTHER) if by_value is None else by_value)
            meanings.append(meaning)
        return meanings

    def _by_name(self, labels: Sequence[Label]) -> list[Meaning | None]:
        """A name that is just a part's comes before one that has further words, such as "LV_old"."""
        plain = [self.of_names(*label.names) for label in labels]
        meanings = [None if structure is None else Meaning.stated(structure) for structure in plain]
        if ANY_OTHER in self.meanings:
            return meanings

        splits: dict[int, SplitName] = {}
        variants = defaultdict[frozenset[str], set[str]](set)  # by a part's name, the words that come with it
        for index, label in enumerate(labels):
            split = self.split(label.names[0]) if plain[index] is None and label.names else None
            if split and split.part.lower() != "wall":  # many organs have one
                splits[index] = split
                variants[meaning_of_name(split.part)].add(telling_words(f"{split.before} {split.after}").lower())
        for index, split in splits.items():
            structure = self.of_names(split.part) or ()
            if structure and structure in plain:
                meanings[index] = Meaning((), f"{labels[plain.index(structure)]} is the plainer name of that part")
            elif self.anatomy.shows_a_chamber(structure) and len(variants[meaning_of_name(split.part)]) > 1:
                meanings[index] = Meaning(None, f"one of several that could be {name_of(structure)}")
            else:
                meanings[index] = Meaning.stated(structure)._replace(
                    unknown_words=unknown_words(split.after) if structure else ""
                )
        return meanings


def names_in_table(file: str | None) -> LabelNames:
    if file is None:
        return {}
    with blaming(Path(file).name):
        return read_label_names(Path(file))


def _stated_structure(label: object, name: str, anatomy: Anatomy) -> Structure:
    """What the user means by `label=name`."""
    bare_name = name.strip()
    if bare_name.lower() == IGNORE:
        return ()
    structure = structure_named(bare_name, anatomy)
    if structure is not None:
        return structure
    if anatomy.is_heart and structure_named(bare_name, heart_anatomy()):
        return ()  # a lab's own heart atlas need not have every region of a scheme
    hint = _region_suggestion(bare_name, anatomy)
    regions = ", ".join(anatomy.labelled_regions)
    raise InputError(f"Label {label}: '{name}' is not a region.{hint} Use '{IGNORE}' or one of: {regions}.")


def _region_suggestion(name: str, anatomy: Anatomy) -> str:
    """In a name such as `lv_wall+lv_blod`, the suggestion is for the first part that is no region."""
    known = [*anatomy.labelled_regions, IGNORE]
    for part in name.split("+"):
        if region_name(part) not in known:
            return suggestion(region_name(part), known)
    return ""


def pairs_in(labels: Labels, folder: Path = Path()) -> dict[Any, str]:
    """A scheme as a mapping from label to the name of a region. Stated pairs amend a built-in scheme or a table."""
    if isinstance(labels, Path):
        return {TABLE: str((folder / labels).absolute())}
    if not isinstance(labels, str):
        return dict(labels or {})
    built_in: dict[str, str] = {}
    stated: dict[str, str] = {}
    for item in re.split("[,;]", labels):
        if not item.strip():
            continue
        if item.strip().lower().endswith(TABLE_SUFFIXES):
            built_in |= pairs_in(Path(item.strip()), folder)
            continue
        if "=" not in item:
            built_in |= _built_in_scheme(item.strip())
            continue
        left, _, right = item.rpartition("=")
        label = left.strip()
        name = right.strip()
        if label in stated and stated[label] != name:
            raise InputError(f"Label {label} is given twice, as {stated[label]} and as {name}. Keep one.")
        stated[label] = name
    return built_in | stated


def _built_in_scheme(name: str) -> dict[str, str]:
    vocabulary = load_vocabulary()
    spelling = _squeezed(name)
    usual_spelling = vocabulary.scheme_spellings.get(spelling, spelling)
    for known_name, regions in vocabulary.schemes.items():
        if _squeezed(known_name) == usual_spelling:
            return regions
    hint = suggestion(spelling, scheme_names())
    known = ", ".join(scheme_names())
    raise InputError(
        f"'{name}' is not a label scheme.{hint} Use one of {known}, a list such as 1=la_blood, or a colour table."
    )


def _squeezed(name: str) -> str:
    """Only the letters and digits, in lower case, so that "MM-WHS" is "mmwhs"."""
    return re.sub(r"\W|_", "", name.lower())
