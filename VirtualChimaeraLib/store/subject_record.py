"""What a study records about one subject."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ..inputs.body_size import body_surface_area_m2, indexed
from ..inputs.covariates import Covariates
from ..runtime.archive import conforms, expect, read_description, unpacking
from .format_1 import upgraded_record

SEVERITY = {"failed": 0, "review": 1, "ok": 2}
_SHAPE = {
    **dict.fromkeys(("id", "status", "reason", "source", "fingerprint", "listed_by"), str),
    **dict.fromkeys(("mirrored", "named_id", "unlisted"), bool),
    "covariates": {str: float | int | str},
    "units": {str: str},
    "arrival": int,
    "parts": [str],
    "figures": {str: float | int},
    "signature": [float],
    "source_mirrored": bool | None,
    "ballot": dict | None,
}


@dataclass(frozen=True)
class SubjectRecord:
    """It holds no path, and nothing from a file's header."""

    id: str
    status: str
    reason: str
    source: str
    covariates: Covariates
    fingerprint: str  # of its input
    arrival: int  # the order in which subjects joined the study
    parts: list[str] = field(default_factory=list)
    mirrored: bool = False
    figures: dict[str, float] = field(default_factory=dict)
    signature: list[float] = field(default_factory=list)  # empty when there is no fit
    units: dict[str, str] = field(default_factory=dict)  # of the covariates that were typed with one
    named_id: bool = False  # whether a user chose the id, rather than a file's name
    listed_by: str = ""  # a token of the manifest or the folder that it was found in
    unlisted: bool = False  # its row has been taken out of that manifest
    source_mirrored: bool | None = None  # what its fit assumed; None for a mesh that came on the atlas
    ballot: dict[str, Any] | None = None  # its say in the vote on its source's handedness, if it was asked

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
        shift_mm = self.figures.get("largest_slice_shift_mm", 0)
        corrections = ["mirrored"] * self.mirrored + [f"slices moved by up to {shift_mm:.0f} mm"] * (shift_mm >= 1)
        return "; ".join(filter(None, [self.reason, *corrections]))


def read_record(file: Path) -> SubjectRecord:
    description = read_description(file, "subject", {"subject": {"reason": str, "mirrored": bool, "figures": dict}})
    stored = upgraded_record(description["subject"]) if description["format_version"] == 1 else description["subject"]
    with unpacking(file, "subject"):
        expect(conforms(stored, _SHAPE), set(stored) == {own.name for own in fields(SubjectRecord)})
        expect(stored["status"] in SEVERITY, stored["ballot"] is None or _is_ballot(stored["ballot"]))
    return SubjectRecord(**stored)


def _is_ballot(ballot: Mapping[str, Any]) -> bool:
    return conforms(ballot, {"guesses": [[float]], "one_part": bool}) and {*map(len, ballot["guesses"])} == {10}
