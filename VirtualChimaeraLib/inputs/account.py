"""What became of each label while one subject was read. A dry run shows it, and registering reports from it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from .label import Label, volume_text
from .part_names import Structure, name_of
from .resolving import checked_structures
from .schemes import Meaning, Scheme


@dataclass(eq=False)
class Entry:
    """One label, and what it is taken for."""

    label: Label
    meaning: Meaning
    volume_ml: float | None

    @property
    def structure(self) -> Structure:
        return self.meaning.structure or ()

    @property
    def size(self) -> str:
        return self.label.size if self.volume_ml is None else volume_text(self.volume_ml)


class Account:
    """The readers ask it what labels mean, and tell it what they decide. It outlasts a refusal."""

    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme
        self.entries: list[Entry] = []
        self.notes: list[str] = []  # a study keeps these, so they quote no name from a file
        self.may_retake = True  # whether a label's shape may overrule its name
        self.doubt = ""  # a reason for review that a header gives
        self.has_blank_header = False  # whether an image's header has the spacing and origin of a bare array

    def resolve(self, labels: Sequence[Label]) -> list[Entry]:
        """An entry for each of the subject's labels. Labels that are unclear are refused."""
        meanings = self.scheme.meanings_of(labels)
        self.entries = [Entry(label, meaning, label.volume_ml) for label, meaning in zip(labels, meanings, strict=True)]
        checked_structures(labels, meanings, self.scheme.anatomy)
        return self.entries

    def retake(self, entry: Entry, structure: Structure, why: str) -> None:
        """Take a label for another structure than its name or number says, or for none."""
        outcome = f"taken for {name_of(structure)}" if structure else "passed over"
        self.note(f"the label for {name_of(entry.structure)} is {outcome}, since {why}")
        entry.meaning = Meaning(structure, why)

    @property
    def remarks(self) -> list[str]:
        """What to tell of the named labels that are guessed at, or passed over unasked. It is never stored."""
        names = defaultdict[str, list[str]](list)
        for entry in self.entries:
            is_set_aside = entry.meaning == Meaning.stated(())
            if entry.meaning.structure == () and entry.label.names and entry.volume_ml != 0 and not is_set_aside:
                names[entry.meaning.why].append(str(entry.label))
        lines = [f"passed over: {', '.join(labels)}: {why}" for why, labels in names.items()]
        for entry in self.entries:
            if entry.structure and entry.meaning.unknown_words:
                lines.append(f"{entry.label} is taken for {name_of(entry.structure)}")
        return lines

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
