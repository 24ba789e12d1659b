"""What a study records about one subject."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from ..inputs.body_size import body_surface_area_m2, indexed
from ..inputs.covariates import Covariates
from ..registration.verdicts import Status, StoredBallot
from ..runtime.archive import expect, read_description, unpacking
from ..runtime.records import from_json
from .format_1 import assumed_source_mirrored

SEVERITY = {"failed": 0, "review": 1, "ok": 2}
_LEAST_REMARKED_SHIFT_MM = 1


@dataclass(frozen=True)
class SubjectRecord:
    """What a study knows of one subject. It holds no path, and nothing from a file's header.

    Attributes:
        id: Its name in the study.
        status: "ok", "review" or "failed". Training takes only those that are "ok", unless it is asked otherwise.
        reason: Why it is not "ok".
        source: The scanner, site or data set that it came from.
        covariates: Its other columns of the manifest, such as its age.
        parts: The parts that it shows.
        mirrored: Whether its input is a mirror image.
        figures: How well it is fitted, and the measurements that it shows.
        input_notes: What was corrected or chosen in reading its files.

    Examples:
        >>> subject = study.subjects[0]
        >>> dice = subject.figures["dice"]
    """

    id: str
    status: Status
    reason: str
    source: str
    covariates: Covariates = field(repr=False)
    fingerprint: str = field(repr=False)  # of its input
    arrival: int = field(repr=False)  # the order in which subjects joined the study
    parts: list[str] = field(default_factory=list)
    mirrored: bool = False
    figures: dict[str, float] = field(default_factory=dict, repr=False)
    input_notes: list[str] = field(default_factory=list, repr=False)
    signature: list[float] = field(default_factory=list, repr=False)  # empty when there is no fit
    units: dict[str, str] = field(default_factory=dict, repr=False)  # of the covariates that were typed with one
    named_id: bool = field(default=False, repr=False)  # whether a user chose the id, rather than a file's name
    listed_by: str = field(default="", repr=False)  # a token of the manifest or the folder that it was found in
    unlisted: bool = field(default=False, repr=False)  # its row has been taken out of that manifest
    # What its fit assumed of its source; None for a mesh that came on the atlas.
    source_mirrored: bool | None = field(default=None, repr=False)
    # Its say in the vote on its source's handedness, if it was asked.
    ballot: StoredBallot | None = field(default=None, repr=False)

    @property
    def has_fit(self) -> bool:
        return bool(self.signature)

    @property
    def indexed_figures(self) -> dict[str, float]:
        """Its body surface area, and its volumes and mass over that; none without a height and a weight."""
        return indexed(self.figures, body_surface_area_m2(self.covariates, self.units))

    @property
    def remark(self) -> str:
        """Why it is not `ok`, and what was corrected: a moved slice makes a good fit look off."""
        remarks = [self.reason] if self.reason else []
        if self.mirrored:
            remarks.append("mirrored")
        shift_mm = self.figures.get("largest_slice_shift_mm", 0)
        if shift_mm >= _LEAST_REMARKED_SHIFT_MM:
            remarks.append(f"slices moved by up to {shift_mm:.0f} mm")
        return "; ".join([*remarks, *self.input_notes])


@dataclass(frozen=True)
class _RecordFile:
    format: str
    format_version: int
    subject: SubjectRecord


def read_record(file: Path) -> SubjectRecord:
    description = read_description(file, "subject")
    with unpacking(file, "subject"):
        stored = from_json(_RecordFile, description, strict=True)
        record = stored.subject
        expect(record.ballot is None or record.ballot.is_well_formed)
    if stored.format_version == 1:
        return replace(record, source_mirrored=assumed_source_mirrored(record.figures, record.mirrored, record.reason))
    return record
