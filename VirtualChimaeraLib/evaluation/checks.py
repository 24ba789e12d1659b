"""An evaluation's verdicts. One that could not be reached is None: it neither passes nor fails."""

from collections.abc import Mapping, Sequence

import numpy as np

from .comparison import LEAST_REAL
from .metrics import Check, Closeness, Distributions, RegionFigures, compared_only

_LEAST_COVERAGE = 0.5
_LEAST_SD_RATIO = 0.5


def validity_check(invalid: Mapping[str, str]) -> Check:
    return Check(passed=not invalid, text=f"{len(invalid)} hearts are invalid")


def coverage_check(regions: Mapping[str, RegionFigures], hearts: int) -> Check:
    shares = [region.coverage for region in regions.values() if region.subjects >= LEAST_REAL]
    if not shares or hearts < LEAST_REAL:
        text = f"coverage needs {LEAST_REAL} hearts, and {LEAST_REAL} subjects that show the same part"
        return Check(passed=None, text=text)
    coverage = float(np.mean(shares))
    text = f"coverage is {coverage:.0%}, where {_LEAST_COVERAGE:.0%} is asked"
    return Check(passed=coverage >= _LEAST_COVERAGE, text=text)


def spread_check(measurements: Distributions, volumes: Sequence[str], hearts: int) -> Check:
    """`volumes` names the measurements of the chambers."""
    ratios = [entry.sd_ratio for name, entry in compared_only(measurements).items() if name in volumes]
    if not ratios or hearts < LEAST_REAL:
        text = f"spread needs {LEAST_REAL} hearts, and {LEAST_REAL} subjects that show the same chamber"
        return Check(passed=None, text=text)
    least_ratio = min(ratios)
    text = f"the least varied chamber has {least_ratio:.2f} of the subjects' SD, where {_LEAST_SD_RATIO} is asked"
    return Check(passed=least_ratio >= _LEAST_SD_RATIO, text=text)


def privacy_check(closeness: Closeness, real_parts: Sequence[str]) -> Check:
    """`real_parts` are those that the hearts took from subjects, rather than drew."""
    if real_parts:
        return Check(passed=False, text=f"the hearts hold real subjects' own {', '.join(real_parts)}")
    if not closeness.copies and closeness.to != "training":
        text = "privacy needs the study that the model was trained on, with all of its subjects"
        return Check(passed=None, text=text)
    return Check(passed=not closeness.copies, text=f"{len(closeness.copies)} hearts copy a {closeness.to} subject")
