"""What registering would make of some inputs. Nothing heavy is imported here."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal

from .label import Label

type Prospect = Literal["ready", "doubtful", "refused"]
type Row = dict[str, str | float | None]

PASSED_OVER = "passed over"
UNCLEAR = "unclear"


@dataclass(frozen=True)
class ListedLabel:
    """One label of one subject.

    Attributes:
        label: Its names and its number.
        file: The name of the file that holds it.
        size: Its volume in words, or else what kind of outline it is.
        volume_ml: Its volume, if it encloses one and was read.
        taken_for: The regions that it will be fitted as, or "passed over", or "unclear".
        why: The reason, unless it is simply taken at its word.
    """

    label: Label
    file: str
    size: str
    volume_ml: float | None
    taken_for: str
    why: str


@dataclass(frozen=True)
class ListedSubject:
    """One subject, as far as it can be judged without fitting it.

    Attributes:
        id: The name that it will have in a study.
        files: Its files' paths.
        status: "ready", "doubtful" if it will be marked for review, or "refused".
        reason: Why it is not ready.
        notes: What was corrected or chosen in reading it.
        labels: What it outlines.
    """

    id: str
    files: list[str]
    status: Prospect
    reason: str = ""
    notes: list[str] = field(default_factory=list)
    labels: list[ListedLabel] = field(default_factory=list)


@dataclass(frozen=True, repr=False)
class Inventory:
    """What `register(..., dry_run=True)` found. Printing it gives the report of `register --dry-run`.

    Attributes:
        subjects: Each subject, with its labels.
        unused: A line about each group of files that no subject uses.

    Examples:
        >>> inventory = vc.register("segmentations/", labels="mmwhs", dry_run=True)
        >>> refused = [subject.id for subject in inventory.subjects if subject.status == "refused"]
    """

    subjects: list[ListedSubject]
    unused: list[str]

    def rows(self) -> list[Row]:
        """A table with a row for each label, and one for a subject that has none.

        Examples:
            >>> rows = vc.register("segmentations/", labels="mmwhs", dry_run=True).rows()
        """
        rows: list[Row] = []
        for subject in self.subjects:
            about_subject: Row = {"id": subject.id, "status": subject.status, "reason": subject.reason}
            for listed in subject.labels:
                about_label: Row = {"file": listed.file, "label": str(listed.label), "volume_ml": listed.volume_ml}
                rows.append(about_subject | about_label | {"taken_for": listed.taken_for, "why": listed.why})
            if not subject.labels:
                rows.append(dict.fromkeys(["id", "status", "reason", "file", "label", "volume_ml", "taken_for", "why"]))
                rows[-1] |= about_subject | {"file": subject.files[0]}
        return rows

    @property
    def tally(self) -> str:
        counts = Counter(subject.status for subject in self.subjects)
        return f"{counts['ready']} ready, {counts['doubtful']} doubtful and {counts['refused']} refused"

    def __repr__(self) -> str:
        paragraphs = ["\n".join(_lines_about(subject)) for subject in self.subjects]
        if self.unused:
            paragraphs.append("\n".join(self.unused))
        paragraphs.append(f"Of the subjects, {self.tally}. Nothing was fitted or written.")
        return "\n\n".join(paragraphs)


def _lines_about(subject: ListedSubject) -> list[str]:
    lines = [f"{subject.id}: {subject.status}" + (f": {subject.reason}" if subject.reason else "")]
    lines += [f"  file: {file}" for file in subject.files]
    shown = [listed for listed in subject.labels if listed.taken_for != PASSED_OVER]
    width = max((len(str(listed.label)) for listed in shown), default=0)
    size_width = max((len(listed.size) for listed in shown), default=0)
    for listed in shown:
        lines.append(f"  {listed.label!s:<{width}}  {listed.size:>{size_width}}  ->  {listed.taken_for}")
    passed_over = defaultdict[str, list[str]](list)
    for listed in subject.labels:
        if listed.taken_for == PASSED_OVER:
            passed_over[listed.why].append(f"{listed.label} ({listed.size})")
    lines += [f"  {PASSED_OVER}: {', '.join(names)}: {why}" for why, names in passed_over.items()]
    return lines + [f"  note: {note}" for note in subject.notes]
