"""Refusing a subject whose labels are unclear or show no chamber, with a remedy that leads to a right result."""

from collections.abc import Sequence

from ..anatomy.description import Anatomy
from ..runtime.errors import InputError
from .label import Label
from .part_names import Structure
from .schemes import ANY_OTHER, IGNORE, Meaning, scheme_names

MOST_LABELS = 200  # an image with more unexplained values is a scan
_MOST_LISTED = 30  # labels in one message
_LEAST_NAMED_HEART_ML = 250  # a smaller mask with "heart" in its name may be one chamber
LEAST_WHOLE_HEART_ML = 450  # hardly any chamber is as large
_LEAST_HEART_RATIO = 2.5  # of a whole heart to the next largest label
_SET_ASIDE = Meaning.stated(())
_TOTAL_TASK_VALUES = {51, 52}  # the heart and the aorta, in the total task of TotalSegmentator 2
_HOW_TO_GET_CHAMBERS = (
    "Segment the chambers first. TotalSegmentator's free 'total' task has none: "
    "run it with '-ta heartchambers_highres', which needs a licence number from its makers."
)


def checked_structures(labels: Sequence[Label], meanings: Sequence[Meaning], anatomy: Anatomy) -> list[Structure]:
    """The structure of each of one subject's labels, which is empty for one that is passed over."""
    if not labels:
        raise InputError("it outlines nothing. Check that it was saved with its contents.")
    structures = [meaning.structure or () for meaning in meanings]
    unclear = [label for label, meaning in zip(labels, meanings, strict=True) if meaning.structure is None]
    _check_no_rivals(labels, meanings)
    if anatomy.is_heart and not any(map(anatomy.shows_a_chamber, structures)):
        unused = [
            label
            for label, meaning in zip(labels, meanings, strict=True)
            if not meaning.structure and meaning != _SET_ASIDE
        ]
        _check_not_whole_heart(unused, has_vessels=any(structures))
    if unclear or not any(structures):
        raise _unclear(unclear or labels, anatomy, is_all=len(unclear) in (0, len(labels)))
    return structures


def is_whole_heart(label: Label) -> bool:
    return label.names_whole_heart and (label.volume_ml is None or label.volume_ml >= _LEAST_NAMED_HEART_ML)


def _check_no_rivals(labels: Sequence[Label], meanings: Sequence[Meaning]) -> None:
    rivals = [
        label for label, meaning in zip(labels, meanings, strict=True) if meaning.structure is None and meaning.why
    ]
    if rivals:
        raise rivals_error(rivals)


def rivals_error(labels: Sequence[Label]) -> InputError:
    return InputError(
        f"it has several labels for one part: {_listed(labels)}. "
        f"Set aside those that you do not want, with a label list such as {labels[-1]}={IGNORE}."
    )


def _check_not_whole_heart(labels: Sequence[Label], *, has_vessels: bool) -> None:
    for label in labels:
        if is_whole_heart(label) or (label.names_whole_heart and has_vessels):
            to_go_on = f" To fit the vessels alone, give the list {label}={IGNORE}." if has_vessels else ""
            raise whole_heart_error(label, to_go_on)


def whole_heart_error(label: Label, further_advice: str = "") -> InputError:
    cause = f"{label} ({label.size}) is the heart as a whole, and there are no chambers."
    return InputError(f"{cause} {_HOW_TO_GET_CHAMBERS}{further_advice}")


def _unclear(labels: Sequence[Label], anatomy: Anatomy, *, is_all: bool) -> InputError:
    """`is_all` says whether the subject has no other labels."""
    values = {label.value for label in labels if not label.is_named}
    if len(values) > MOST_LABELS:
        return InputError(f"it holds {len(values):,} different values, as a scan does. Give its segmentation.")
    cause = f"it is unclear which part these labels are: {_listed(labels)}."
    if not is_all:
        example = f"{labels[0]}={IGNORE} or {labels[0]}=REGION"
    elif len(labels) == 1:
        example = f"{labels[0].value or ANY_OTHER}=REGION"
    else:
        example = f"{labels[0]}=REGION,{ANY_OTHER}={IGNORE}"
    remedy = f"a label list such as {example}, where REGION may be {', '.join(_main_regions(anatomy))}."
    if not anatomy.is_heart:
        return InputError(f"{cause} Give {remedy}")

    if values >= _TOTAL_TASK_VALUES:
        cause = "it is numbered like a whole-body segmentation, which has the heart as one label, 51."
        return InputError(f"{cause} {_HOW_TO_GET_CHAMBERS}")
    second_ml, largest_ml = sorted([0.0, *(label.volume_ml or 0 for label in labels)])[-2:]
    if is_all and largest_ml >= max(LEAST_WHOLE_HEART_ML, _LEAST_HEART_RATIO * second_ml):
        return InputError(f"{cause} {largest_ml:.0f} ml is the size of a whole heart. {_HOW_TO_GET_CHAMBERS}")
    return InputError(f"{cause} Name a label scheme ({', '.join(scheme_names())}), or give {remedy}")


def _main_regions(anatomy: Anatomy) -> list[str]:
    main = [*anatomy.pools, *anatomy.solver.myocardium] if anatomy.is_heart else []
    return main or list(anatomy.labelled_regions)


def _listed(labels: Sequence[Label]) -> str:
    listed = ", ".join(f"{label} ({label.size})" for label in labels[:_MOST_LISTED])
    if len(labels) > _MOST_LISTED:
        listed += f" and {len(labels) - _MOST_LISTED} more"
    return listed
