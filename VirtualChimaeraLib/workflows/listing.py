"""The names that commands and calls accept."""

from collections.abc import Callable
from pathlib import Path

from ..export.options import FORMATS
from ..inputs.schemes import scheme_labels
from ..store.model import bundled_models, open_model

type Listing = dict[str, str]  # each name, with a line about it


def _measurements(model: str | Path | None) -> Listing:
    opened = open_model(model)
    recipes = opened.atlas.anatomy.recipes
    listing = {}
    for name in [*opened.conditions, *opened.assumed]:
        seen = opened.info.measurements.get(name)
        if seen:
            listing[name] = f"{seen.min:.4g} to {seen.max:.4g} in {seen.n} training subjects"
        elif name in opened.assumed:
            listing[name] = "assumed: the training subjects did not show it"
        elif name in opened.info.covariates:
            listing[name] = "a covariate"
        else:
            listing[name] = "shown by the training subjects" if name in recipes else "from height and weight"
    return listing


def _schemes(model: str | Path | None) -> Listing:
    schemes = scheme_labels()
    return {name: ",".join(f"{label}={region}" for label, region in schemes[name].items()) for name in schemes}


def _formats(model: str | Path | None) -> Listing:
    return {name: kind.summary for name, kind in FORMATS.items()}


def _models(model: str | Path | None) -> Listing:
    listing = {}
    for name in bundled_models():
        bundled = open_model(name)
        kind = "The paper's networks, which need PyTorch." if bundled.needs_torch else "A Gaussian model."
        listing[name] = f"{kind} {bundled.info.note}"
    return listing


LISTINGS: dict[str, Callable[[str | Path | None], Listing]] = {
    "measurements": _measurements,
    "schemes": _schemes,
    "formats": _formats,
    "models": _models,
}
