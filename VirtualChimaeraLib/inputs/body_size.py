"""Body surface area, and the measurements that are indexed to it."""

import re
from collections.abc import Mapping

from .covariates import Value

BSA = "bsa_m2"
_CM = {"cm": 1.0, "m": 100.0, "mm": 0.1, "in": 2.54}
_KG = {"kg": 1.0, "g": 0.001, "lb": 0.45359}
_HUMAN_CM, _HUMAN_KG = (25, 260), (0.3, 500)
_INDEXED = re.compile(r"(.+_(?:volume|mass))_(ml|g)")


def body_surface_area_m2(covariates: Mapping[str, Value], units: Mapping[str, str]) -> float | None:
    """By Mosteller's formula, where a height and a weight are known."""
    height_cm, weight_kg = (
        _converted(name, covariates, units, factors, human)
        for name, factors, human in (("height", _CM, _HUMAN_CM), ("weight", _KG, _HUMAN_KG))
    )
    return (height_cm * weight_kg / 3600) ** 0.5 if height_cm and weight_kg else None


def _converted(
    quantity: str,
    covariates: Mapping[str, Value],
    units: Mapping[str, str],
    factors: Mapping[str, float],
    human: tuple[float, float],
) -> float | None:
    """The unit is in the column's name or its cells. Without one, it is the first that gives a human's value."""
    for name, value in covariates.items():
        if (named := re.fullmatch(rf"{quantity}(?:_[(\[]?([a-z]+?)s?[)\]]?)?", name)) and not isinstance(value, str):
            stated = named[1] or units.get(name)
            choices = [factors.get(stated, 0)] if stated else list(factors.values())[:2]
            return next((value * factor for factor in choices if human[0] <= value * factor <= human[1]), None)
    return None


def indexed_name(measurement: str) -> str | None:
    """`lv_volume_index_ml_m2` for `lv_volume_ml`; None for what is not indexed."""
    found = _INDEXED.fullmatch(measurement)
    return f"{found[1]}_index_{found[2]}_m2" if found and "labelled" not in measurement else None


def indexed(figures: Mapping[str, float], area_m2: float | None) -> dict[str, float]:
    """The area, and each volume and mass over it."""
    if area_m2 is None:
        return {}
    ratios = {own: value / area_m2 for name, value in figures.items() if (own := indexed_name(name))}
    return {name: float(f"{value:.6g}") for name, value in ({BSA: area_m2} | ratios).items()}
