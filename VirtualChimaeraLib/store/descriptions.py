"""What study.json, model.json and provenance.json hold."""

from dataclasses import dataclass, field

from ..models.settings import Settings
from ..registration.verdicts import Convention
from ..runtime.archive import FORMAT_VERSION
from ..runtime.records import Json, optional
from ..sampling.request import Request


@dataclass(frozen=True, kw_only=True)
class StudyInfo:
    atlas: str  # its fingerprint
    source_names: dict[str, str]  # a token of a folder or a manifest -> the name that its unnamed source was given
    conventions: dict[str, Convention]  # by source
    duplicates: dict[str, str]  # a subject -> the earlier one that it repeats
    excluded: list[str]


@dataclass(frozen=True)
class SeenRange:
    """Of one measurement among the training subjects. The ends are rounded outwards."""

    n: int
    min: float
    max: float


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    format: str = "virtual-chimaera-model"  # a cohort holds a copy of all this, stamp included
    format_version: int = FORMAT_VERSION
    generator: str
    choice: str  # why `auto` chose that generator
    note: str
    subjects: int
    subjects_by_part: dict[str, int]
    borrowed_hearts: int = 0
    couplings_from_prior: list[str] = field(default_factory=list)
    covariates: list[str]
    measurements: dict[str, SeenRange]  # those that enough subjects showed
    training_set: str  # one digest of all training files
    settings: Settings
    version: str
    has_body_size: bool = False
    fingerprint: str  # of all that decides which hearts a request gives
    atlas: str


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """How a cohort was made. Each way of making one fills in its own optional fields."""

    version: str
    atlas: str
    hearts: int
    assumed: list[str]  # measurements
    redraws: int | None = optional()
    untangled: int | None = optional()
    selected_from: int | None = optional()  # the size of the cohort of which this is a slice
    # A drawn cohort.
    notes: list[str] | None = optional()
    request: Request | None = optional()
    assumed_by_group: dict[str, list[str]] | None = optional()
    # A completion.
    completed_from: list[str] | None = optional()  # parts
    samples: int | None = optional()
    seed: int | None = optional()
    left_out: Json = optional()  # a count; format 1 named the subjects
    # A single heart.
    modes: dict[str, float] | None = optional()
    donors: list[str] | dict[str, str] | None = optional()  # parts; format 1 named the subjects
    model: ModelInfo
