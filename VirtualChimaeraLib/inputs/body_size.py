"""Body surface area, and the measurements that are indexed to it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .covariates import Value

BSA = "bsa_m2"
_MOSTELLER_DIVISOR = 3600  # cm kg / m⁴
_INDEXED = re.compile(r"(?P<stem>.+_(?:volume|mass))_(?P<unit>ml|g)")


@dataclass(frozen=True)
class _Quantity:
    """A size of the body, which a table may give in several units."""

    name: str
    factors: dict[str, float]  # from each unit to the one that the formula takes
    usual_units: tuple[str, ...]  # tried in turn where the table states none
    least: float  # that a human can have, in the formula's unit
    most: float


_HEIGHT_CM = _Quantity(
    name="height",
    factors={"cm": 1.0, "m": 100.0, "mm": 0.1, "in": 2.54},
    usual_units=("cm", "m"),
    least=25,
    most=260,
)
_WEIGHT_KG = _Quantity(
    name="weight",
    factors={"kg": 1.0, "g": 0.001, "lb": 0.45359},
    usual_units=("kg", "g"),
    least=0.3,
    most=500,
)


def body_surface_area_m2(covariates: Mapping[str, Value], units: Mapping[str, str]) -> float | None:
    """Mosteller's formula, √(height in cm × weight in kg / 3600). None unless both are known."""
    height_cm = _look_up(_HEIGHT_CM, covariates, units)
    weight_kg = _look_up(_WEIGHT_KG, covariates, units)
    if height_cm is None or weight_kg is None:
        return None
    return (height_cm * weight_kg / _MOSTELLER_DIVISOR) ** 0.5


def _look_up(quantity: _Quantity, covariates: Mapping[str, Value], units: Mapping[str, str]) -> float | None:
    """The unit is in the column's name, as in `weight_kg` and `weight_(lbs)`, or else in its cells."""
    column_pattern = rf"{quantity.name}(?:_[(\[]?(?P<unit>[a-z]+?)s?[)\]]?)?"
    for column, value in covariates.items():
        match = re.fullmatch(column_pattern, column)
        if match and not isinstance(value, str):
            stated_unit = match["unit"] or units.get(column)
            return _converted(quantity, value, stated_unit)
    return None


def _converted(quantity: _Quantity, value: float, stated_unit: str | None) -> float | None:
    """Without a stated unit, the value is in the first usual one that makes it a human's."""
    candidates = (stated_unit,) if stated_unit else quantity.usual_units
    for unit in candidates:
        if unit not in quantity.factors:
            continue
        converted = value * quantity.factors[unit]
        if quantity.least <= converted <= quantity.most:
            return converted
    return None


def indexed_name(measurement: str) -> str | None:
    """`lv_volume_index_ml_m2` for `lv_volume_ml`; None for what is not indexed."""
    match = _INDEXED.fullmatch(measurement)
    if not match or "labelled" in measurement:
        return None
    return f"{match['stem']}_index_{match['unit']}_m2"


def indexed(figures: Mapping[str, float], area_m2: float | None) -> dict[str, float]:
    """The area, and each volume and mass over it, to six significant digits."""
    if area_m2 is None:
        return {}
    results = {BSA: area_m2}
    for measurement, value in figures.items():
        name = indexed_name(measurement)
        if name:
            results[name] = value / area_m2
    return {name: float(f"{value:.6g}") for name, value in results.items()}
