"""What one fold of the experiment finds, as its files hold it."""

from dataclasses import dataclass

from ..runtime.records import optional

# By region and then by subject: the distance in mm, followed by the F1 score at each threshold if those were asked for.
type Errors = dict[str, dict[str, list[float]]]
DISTANCE = 0  # its place in such a list

# By stage of composition and then by seam: the Hausdorff distance in mm for each code.
type SeamGaps = dict[str, dict[str, list[float]]]

SAMPLINGS = ("population", "uniform")  # each is a field of `MethodResult`


@dataclass(frozen=True)
class Draws:
    """The shapes that one way of sampling gave."""

    specificity_mm: dict[str, list[float]]  # by region, from each shape to the nearest unseen subject
    measurements: list[dict[str, float]]  # the chambers' volumes in each shape
    redraws: int


@dataclass(frozen=True)
class MethodResult:
    size: int  # of the generator's code
    generalisation: Errors
    population: Draws | None = optional()
    uniform: Draws | None = optional()

    def draws(self, sampling: str) -> Draws:
        """For one of `SAMPLINGS`, of a method that was sampled."""
        draws: Draws = getattr(self, sampling)
        return draws


@dataclass(frozen=True)
class SeamResult:
    reconstructed: SeamGaps  # of the unseen subjects that are complete
    drawn: SeamGaps


@dataclass(frozen=True)
class FoldResult:
    methods: dict[str, MethodResult]
    seams: SeamResult


def distances_mm(by_subject: dict[str, list[float]]) -> list[float]:
    """Each subject's distance, from one region's entry in `Errors`."""
    return [figures[DISTANCE] for figures in by_subject.values()]
