"""What a cohort must be like, as a user states it and as provenance.json holds it."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from ..runtime.errors import InputError, blaming
from ..runtime.names import suggestion
from ..runtime.records import Json, MalformedError, from_json, optional
from ..runtime.tables import read_json
from .specification import Condition, Stratum


@dataclass(frozen=True)
class FixedSubject:
    """Parts that every heart takes from a subject of a study."""

    study: str
    subject: str
    parts: list[str] | str


@dataclass(frozen=True)
class FixedShape:
    """Those parts with their shape, so that a request no longer needs the study, and names nobody."""

    parts: list[str]
    points: str  # the parts' rows of the layout, as little-endian single-precision numbers in base 64
    assumed: list[str] | None = optional()  # their walls that the subject did not show


@dataclass(frozen=True)
class Request:
    """Together with a model, this decides every heart."""

    hearts: int
    seed: int = 0
    sampling: str = "population"
    where: dict[str, Condition] = field(default_factory=dict)
    strata: list[Stratum] | None = None
    fixed: FixedShape | None = None


@dataclass(frozen=True)
class Specification:
    """A request as far as a file states it."""

    hearts: int | None = None
    seed: int | None = None
    sampling: str | None = None
    where: dict[str, Json] | list[str] | str | None = None
    strata: list[dict[str, Json]] | None = None
    fixed: FixedShape | FixedSubject | None = None


@dataclass(frozen=True)
class _ModelIdentity:
    fingerprint: str


@dataclass(frozen=True)
class _EarlierCohort:
    """As much of a provenance.json as rebuilding its cohort needs."""

    request: dict[str, Json]
    model: _ModelIdentity


def read_specification(path: Path, model_fingerprint: str | None = None) -> Specification:
    """A specification file, or the request in a provenance.json, which must then be of that model."""
    with blaming(path):
        stated = _without_provenance(read_json(path), model_fingerprint)
        _check_keys(stated)
        try:
            specification = from_json(Specification, stated)
        except MalformedError as error:
            raise InputError(f"a value is of the wrong kind: {error}. See the manual's example.") from error
    if isinstance(specification.fixed, FixedSubject):
        study = path.parent / specification.fixed.study
        return replace(specification, fixed=replace(specification.fixed, study=str(study)))
    return specification


def _without_provenance(stated: Json, model_fingerprint: str | None) -> Json:
    try:
        cohort = from_json(_EarlierCohort, stated)
    except MalformedError:
        return stated
    if model_fingerprint and cohort.model.fingerprint != model_fingerprint:
        raise InputError("that cohort came from another model. Give that model too.")
    return cohort.request


def _check_keys(stated: Json) -> None:
    keys = [entry.name for entry in fields(Specification)]
    unknown = [key for key in stated if key not in keys] if isinstance(stated, dict) else [""]
    if unknown:
        raise InputError(
            f"it is not a specification.{suggestion(unknown[0], keys)} Use only the keys {', '.join(keys)}."
        )
