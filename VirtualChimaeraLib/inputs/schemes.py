"""Which of a file's labels or names is which region of the atlas."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from ..anatomy.describing import heart_anatomy
from ..anatomy.description import Anatomy
from ..runtime.errors import InputError
from ..runtime.names import suggestion
from .vocabulary import load_vocabulary, meaning_of_name

# The regions that one label covers together. Empty for a label that is to be ignored.
type Structure = tuple[str, ...]

type Labels = str | Mapping[Any, str] | None  # a scheme as the user gives it

IGNORE = "ignore"
ANY_OTHER = "*"  # stands in a scheme for every label that it does not list
_MOST_LISTED = 30  # labels in one message
_DEFAULT_NAMES = {"segment", "roi", "region", "structure", "curve"}  # what editors call a new outline


def scheme_names() -> list[str]:
    return list(load_vocabulary().schemes)


def scheme_labels() -> dict[str, dict[str, str]]:
    """For each built-in scheme, the region that each label means. The label `*` stands for all the others."""
    return {name: dict(regions) for name, regions in load_vocabulary().schemes.items()}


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


def terminology_in(tags: str) -> str:
    """The type and its modifier in a Slicer terminology entry, in words.

    An entry reads `context~category~type~modifier~...`, and each code in it reads `scheme^value^meaning`.
    """
    from_entry = tags.partition("TerminologyEntry:")[2]
    entry = from_entry.partition("|")[0]
    type_and_modifier = entry.split("~")[2:4]
    meanings = [code.rpartition("^")[2] for code in type_and_modifier]
    return " ".join(meanings).strip()


@dataclass(frozen=True)
class Label:
    """Something that a file outlines."""

    names: tuple[str, ...]  # the most trusted first
    value: int | None
    size: str  # helps the user to tell what it is

    @property
    def is_named(self) -> bool:
        """False for a name such as "Segment_3", which says nothing."""
        if not self.names:
            return False
        return bool(meaning_of_name(self.names[0]) - _DEFAULT_NAMES)

    def __str__(self) -> str:
        return self.names[0] if self.names else str(self.value)


@dataclass(frozen=True)
class Scheme:
    """The user's statement of what labels mean. Keys are label values or names, in lower case."""

    anatomy: Anatomy
    meanings: dict[str, Structure]

    @classmethod
    def parse(cls, labels: Labels, anatomy: Anatomy) -> "Scheme":
        """Accepts a built-in name, a list such as `1=la_blood,2=lv_wall`, both joined by a comma, or a mapping."""
        pairs = pairs_in(labels) if isinstance(labels, str) else labels or {}
        meanings = {}
        for label, name in pairs.items():
            key = str(label).strip().lower()
            meanings[key] = _stated_structure(label, name, anatomy)
        return cls(anatomy, meanings)

    def on(self, anatomy: Anatomy) -> "Scheme":
        """This scheme for an atlas with fewer regions. A label whose region is lacking there is ignored."""
        regions = set(anatomy.regions)
        meanings = {key: structure if set(structure) <= regions else () for key, structure in self.meanings.items()}
        return Scheme(anatomy, meanings)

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

    def meanings_of(self, labels: Sequence[Label]) -> list[Structure | None]:
        """The structure of each of one file's labels; None where that is unclear.

        Beside names that mean something, other names are other organs. A bare number could be anything.
        """
        by_name = [self.of_names(*label.names) for label in labels]
        some_name_is_known = any(by_name)
        meanings = []
        for label, meaning in zip(labels, by_name, strict=True):
            if meaning is None and some_name_is_known and label.is_named:
                meaning = ()
            if meaning is None and label.value is not None:
                meaning = self.of_value(label.value)
            if meaning is None:
                meaning = self.meanings.get(ANY_OTHER)
            meanings.append(meaning)
        return meanings

    def resolve(self, labels: Sequence[Label]) -> list[Structure]:
        """Like `meanings_of`, but labels that are unclear are refused with a list of them."""
        if not labels:
            raise InputError("it outlines nothing. Check that it was saved with its contents.")
        meanings = self.meanings_of(labels)
        unclear = [label for label, meaning in zip(labels, meanings, strict=True) if meaning is None]
        if unclear:
            raise _unclear(unclear, self.anatomy)
        if not any(meanings):
            raise _unclear(labels, self.anatomy)
        return [meaning or () for meaning in meanings]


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


def pairs_in(text: str) -> dict[str, str]:
    """A scheme's text as a mapping from label to the name of a region. Stated pairs amend a built-in scheme."""
    built_in: dict[str, str] = {}
    stated: dict[str, str] = {}
    for item in re.split("[,;]", text):
        if not item.strip():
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
    raise InputError(f"'{name}' is not a label scheme.{hint} Use one of {known}, or a list such as 1=la_blood.")


def _squeezed(name: str) -> str:
    """Only the letters and digits, in lower case, so that "MM-WHS" is "mmwhs"."""
    return re.sub(r"\W|_", "", name.lower())


def _unclear(labels: Sequence[Label], anatomy: Anatomy) -> InputError:
    listed = ", ".join(f"{label} ({label.size})" for label in labels[:_MOST_LISTED])
    if len(labels) > _MOST_LISTED:
        listed += f" and {len(labels) - _MOST_LISTED} more"
    remedy = f"Name a label scheme ({', '.join(scheme_names())}) or give" if anatomy.is_heart else "Give"
    example = next(iter(anatomy.chambers.values()), anatomy.regions[1])
    return InputError(
        f"it is unclear which part these labels are: {listed}. "
        f"{remedy} a list such as {labels[0]}={example},{ANY_OTHER}={IGNORE}."
    )
