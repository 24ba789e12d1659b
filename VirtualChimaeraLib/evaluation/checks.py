"""An evaluation's verdicts. One that could not be reached is None: it neither passes nor fails."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .comparison import LEAST_COVERAGE, LEAST_REAL

_LEAST_SD_RATIO = 0.5

Verdict = tuple[bool | None, str]


def checks_of(metrics: Mapping[str, Any], volumes: Sequence[str]) -> dict[str, dict[str, Any]]:
    verdicts = {
        "validity": (not metrics["invalid"], f"{len(metrics['invalid'])} hearts are invalid"),
        "coverage": _coverage(metrics),
        "spread": _spread(metrics, volumes),
        "privacy": _privacy(metrics["closeness"], metrics["provenance"]),
    }
    return {name: {"passed": passed, "text": text} for name, (passed, text) in verdicts.items()}


def _coverage(metrics: Mapping[str, Any]) -> Verdict:
    shares = [own["coverage"] for own in metrics["shapes"].values() if own["subjects"] >= LEAST_REAL]
    if not shares or metrics["hearts"] < LEAST_REAL:
        return None, f"coverage needs {LEAST_REAL} hearts, and {LEAST_REAL} subjects that show the same part"
    coverage = float(np.mean(shares))
    return coverage >= LEAST_COVERAGE, f"coverage is {coverage:.0%}, where {LEAST_COVERAGE:.0%} is asked"


def _spread(metrics: Mapping[str, Any], volumes: Sequence[str]) -> Verdict:
    ratios = [own["sd_ratio"] for name, own in metrics["measurements"].items() if name in volumes and "real" in own]
    if not ratios or metrics["hearts"] < LEAST_REAL:
        return None, f"spread needs {LEAST_REAL} hearts, and {LEAST_REAL} subjects that show the same chamber"
    text = f"the least varied chamber has {min(ratios):.2f} of the subjects' SD, where {_LEAST_SD_RATIO} is asked"
    return min(ratios) >= _LEAST_SD_RATIO, text


def _privacy(closeness: Mapping[str, Any], provenance: Mapping[str, Any]) -> Verdict:
    if parts := real_parts(provenance):
        return False, f"the hearts hold real subjects' own {', '.join(parts)}"
    copies = len(closeness["copies"])
    if not copies and closeness["to"] != "training":
        return None, "privacy needs the study that the model was trained on, with all of its subjects"
    return not copies, f"{copies} hearts copy a {closeness['to']} subject"


def real_parts(provenance: Mapping[str, Any]) -> list[str]:
    """The parts that a cohort's hearts took from subjects, rather than drew."""
    fixed = provenance.get("request", {}).get("fixed") or {}
    return list(fixed.get("parts") or provenance.get("donors") or provenance.get("completed_from") or ())
