"""Valid virtual hearts from partly overlapping segmentations.

Names load on first use, so that importing the library costs nothing and never brings in torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .runtime.errors import InputError
from .runtime.version import __version__

if TYPE_CHECKING:
    from .api import (
        Cohort,
        Heart,
        Inventory,
        Model,
        Study,
        build_atlas,
        evaluate,
        experiment,
        load_atlas,
        load_cohort,
        load_model,
        load_study,
        register,
        train,
    )

__all__ = [
    "Cohort",
    "Heart",
    "InputError",
    "Inventory",
    "Model",
    "Study",
    "__version__",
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


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".api", __name__), name)


def __dir__() -> list[str]:
    return __all__
