"""Valid virtual hearts from partly overlapping segmentations.

Names load on first use, so that importing the library costs nothing and never brings in torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .anatomy.atlas import load_atlas
    from .runtime.errors import InputError
    from .store.cohort import Cohort, load_cohort
    from .store.model import Model, load_model
    from .store.study import Study, load_study
    from .workflows.atlas_building import build_atlas
    from .workflows.evaluating import evaluate
    from .workflows.experiment import experiment
    from .workflows.registering import register
    from .workflows.training import train

__version__ = "0.2.0"
__all__ = [
    "Cohort",
    "InputError",
    "Model",
    "Study",
    "build_atlas",
    "evaluate",
    "experiment",
    "load_atlas",
    "load_cohort",
    "load_model",
    "load_study",
    "register",
    "train",
]

_HOMES = {
    "workflows.atlas_building": ("build_atlas",),
    "store.cohort": ("Cohort", "load_cohort"),
    "workflows.evaluating": ("evaluate",),
    "workflows.experiment": ("experiment",),
    "store.model": ("Model", "load_model"),
    "workflows.registering": ("register",),
    "store.study": ("Study", "load_study"),
    "workflows.training": ("train",),
    "anatomy.atlas": ("load_atlas",),
    "runtime.errors": ("InputError",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
