"""What every generator offers."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

from ..anatomy.layout import Layout
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .settings import Run

if TYPE_CHECKING:
    from .parts import TrainingShapes


class Decoder(Protocol):
    """A map from codes to parts."""

    assembled: ClassVar[bool]  # whether the parts come in place, or need composing
    layout: Layout
    size: int  # the length of a code

    def decode(self, codes: Array) -> Array:
        """(B, size) to (B, N, 3) positions of the layout's rows."""


class Generator(Decoder, Protocol):
    """A decoder that is learnt. Standard normal codes give the training population."""

    @classmethod
    def train(cls, subjects: "TrainingShapes", run: Run) -> Self: ...

    @classmethod
    def from_arrays(cls, layout: Layout, arrays: Mapping[str, Array]) -> Self: ...

    def arrays(self) -> dict[str, Array]: ...

    def encode(self, subjects: "TrainingShapes") -> Array:
        """(S, size), from what was observed: the codes that reconstruct it best."""

    def likely_codes(self, subjects: "TrainingShapes") -> Array:
        """Likewise, the codes that best stand for the whole subjects in their population."""

    def part_modes(self, part: str) -> Array:
        """(K, size) unit directions in which `part` varies, the strongest first."""


# Imported on demand, since the networks bring in torch.
GENERATORS = {
    "tapered": "linear.generators.TaperedGenerator",
    "pca": "linear.generators.PcaGenerator",
    "independent": "networks.generators.IndependentGenerator",
    "dependent": "networks.generators.DependentGenerator",
}
AUTO = "auto"
GENERATOR_NAMES = (AUTO, *GENERATORS)


def needs_torch(name: str) -> bool:
    return GENERATORS.get(name, "").startswith("networks.")


def generator_class(name: str) -> type[Generator]:
    if name not in GENERATORS:
        raise InputError(f"'{name}' is not a generator. Use one of: {', '.join(GENERATOR_NAMES)}.")
    if needs_torch(name) and find_spec("torch") is None:
        raise InputError(f"The {name} generator needs PyTorch. Install it with: pip install torch")
    module, _, attribute = GENERATORS[name].rpartition(".")
    found: type[Generator] = getattr(import_module(f"{__package__}.{module}"), attribute)
    return found
