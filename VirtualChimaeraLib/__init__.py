"""Valid virtual hearts from partly overlapping segmentations.

Names load on first use, so that importing the library costs nothing and never brings in torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.atlas_building import build_atlas
    from .api.cohort import Cohort, load_cohort
    from .api.evaluating import evaluate
    from .api.experiment import experiment
    from .api.model import Model, load_model
    from .api.registering import register
    from .api.study import Study, load_study
    from .api.training import train
    from .atlas.atlas import load_atlas
    from .runtime.errors import InputError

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
    "api.atlas_building": ("build_atlas",),
    "api.cohort": ("Cohort", "load_cohort"),
    "api.evaluating": ("evaluate",),
    "api.experiment": ("experiment",),
    "api.model": ("Model", "load_model"),
    "api.registering": ("register",),
    "api.study": ("Study", "load_study"),
    "api.training": ("train",),
    "atlas.atlas": ("load_atlas",),
    "runtime.errors": ("InputError",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
