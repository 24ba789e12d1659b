"""What an evaluation finds, as metrics.json holds it, and what it must be told about the cohort."""

from dataclasses import dataclass
from typing import Literal

from ..runtime.records import Json

type ComparedWith = Literal["training", "reference"]


@dataclass(frozen=True)
class Reference:
    """The real subjects that a cohort is compared with."""

    subjects: int
    held_out: bool | None  # None if the training subjects were not given
    statement: str  # of the same, for a reader
    left_out: dict[str, int]  # how many, by their status


@dataclass(frozen=True)
class Summary:
    """The values of one measurement."""

    n: int
    mean: float
    sd: float
    quantiles: list[float]  # at QUANTILES


@dataclass(frozen=True)
class RealSummary(Summary):
    median_interval: tuple[float, float]  # 95%, by the bootstrap


@dataclass(frozen=True)
class Compared:
    """A measurement that enough real subjects show."""

    virtual: Summary
    real: RealSummary
    acceptance: float  # the share of hearts within the subjects' acceptance interval
    sd_ratio: float  # virtual over real
    beyond_real_range: float  # the share of hearts


@dataclass(frozen=True)
class Uncompared:
    """A measurement that too few real subjects show."""

    virtual: Summary


type Distributions = dict[str, Compared | Uncompared]  # by measurement


@dataclass(frozen=True)
class Correlation:
    """Pearson's, between two measurements; None where there are too few values, or they do not vary."""

    pair: tuple[str, str]
    real: float | None
    virtual: float | None


@dataclass(frozen=True)
class RegionFigures:
    subjects: int  # that show the region
    specificity_mm: float  # the mean distance from a heart to the nearest subject
    coverage: float  # the share of subjects that are some heart's nearest, of as many as could be


@dataclass(frozen=True)
class Copy:
    """A heart that is as good as a subject's. Whose it is stays out of the results, for they are passed on."""

    heart: str
    distance_mm: float


@dataclass(frozen=True)
class Closeness:
    """The distances from hearts to their nearest subjects."""

    to: ComparedWith
    least_mm: float
    median_mm: float
    between_subjects_mm: float  # the usual distance from a subject to the nearest other
    copies: list[Copy]


@dataclass(frozen=True)
class Check:
    passed: bool | None  # None if it could not be checked
    text: str


@dataclass(frozen=True)
class Checks:
    validity: Check
    coverage: Check
    spread: Check
    privacy: Check


@dataclass(frozen=True)
class Metrics:
    hearts: int
    reference: Reference
    measurements: Distributions
    assumed: list[str]  # the measurements that the training data never showed
    correlations: list[Correlation]
    generalisation_mm: dict[str, float]  # by region; empty without the model
    shapes: dict[str, RegionFigures]  # by region
    closeness: Closeness
    invalid: dict[str, str]  # the faults of each heart that has any
    provenance: Json  # the cohort's, without what points to a subject
    checks: Checks


@dataclass(frozen=True)
class CohortFacts:
    """How a cohort was made, as far as its evaluation needs to know."""

    model_fingerprint: str
    training_set: str  # one digest of all the model's subjects
    training_count: int
    is_completed: bool  # whether its hearts are subjects' own, completed by the model
    real_parts: list[str]  # those that its hearts took from subjects, rather than drew
    assumed: list[str]
    assumed_by_group: dict[str, list[str]]
    notes: list[str]  # the model's, and then the cohort's
    redraws: int
    untangled: int | None  # None if that was not recorded
    anonymous_provenance: Json


def compared_only(distributions: Distributions) -> dict[str, Compared]:
    return {name: entry for name, entry in distributions.items() if isinstance(entry, Compared)}
