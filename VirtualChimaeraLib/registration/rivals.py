"""One or two chambers alone touch nothing that would show a wrong label. Their shapes may show it."""

from ..anatomy.atlas import Atlas
from ..inputs.part_names import Structure
from .landmarks import Landmarks
from .orientation import coarse_fits

_CLEARLY_BETTER = 1.13  # the factor by which the other reading must lower the misfit
_LEAST_VEINS = 2  # a chamber with this many is an atrium

type Renaming = dict[Structure, Structure]


def likelier_labels(atlas: Atlas, landmarks: Landmarks, misfit: float) -> str:
    """The reason to doubt the labels, if another reading beats the `misfit` of their best coarse fit. Else ""."""
    for renaming in _rivals(atlas, landmarks):
        renamed = Landmarks(atlas, landmarks.surfaces.renamed(renaming))
        rival_misfit = min(fit.misfit for fit in coarse_fits(atlas, renamed, None).values())
        if _CLEARLY_BETTER * rival_misfit < misfit:
            (stated,), (likelier,) = next(iter(renaming.items()))
            if len(renaming) > 1:
                return f"{stated} and {likelier} look swapped, judging by their shapes. Check the label scheme"
            return f"the label taken for {stated} is shaped like {likelier}. Check the label scheme"
    return ""


def _rivals(atlas: Atlas, landmarks: Landmarks) -> list[Renaming]:
    """An atrium is so supple that it fits any chamber, so no lone chamber is tried as one."""
    anatomy = atlas.anatomy
    ventricles = [(pool,) for pool in anatomy.solver.ventricles.values()]
    chambers = [(pool,) for pool in anatomy.chambers.values()]
    shown = [structure for structure in landmarks.surfaces.structures if structure[0] not in anatomy.vessels]
    if not anatomy.is_heart or not set(shown) <= set(chambers):
        return []
    if len(shown) == 1 and len(landmarks.ostia) < _LEAST_VEINS:
        return [{shown[0]: ventricle} for ventricle in ventricles if ventricle != shown[0]]
    if len(shown) == 2 and (shown[0] in ventricles) == (shown[1] in ventricles):
        return [{shown[0]: shown[1], shown[1]: shown[0]}]
    return []
