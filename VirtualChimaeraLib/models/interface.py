"""What every generator offers."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

from ..anatomy.layout import Layout
from ..runtime.arrays import Array, Codes, Shapes
from ..runtime.errors import InputError
from ..runtime.names import unknown_name
from .settings import Run

if TYPE_CHECKING:
    from .parts import TrainingShapes


class Decoder(Protocol):
    """A map from codes to parts."""

    assembled: ClassVar[bool]  # whether the parts come in place, or need composing
    layout: Layout
    size: int  # the length of a code

    def decode(self, codes: Codes) -> Shapes:
        """From (B, size) codes to (B, N, 3) positions of the layout's rows."""


class Generator(Decoder, Protocol):
    """A decoder that is learnt. Standard normal codes give the training population."""

    @classmethod
    def train(cls, subjects: "TrainingShapes", run: Run) -> Self:
        """Learns from whatever each subject shows."""

    @classmethod
    def from_arrays(cls, layout: Layout, arrays: Mapping[str, Array]) -> Self:
        """Restores a generator from what `arrays` gave."""

    def arrays(self) -> dict[str, Array]:
        """All that a model's file must hold of the generator."""

    def encode(self, subjects: "TrainingShapes") -> Codes:
        """The (S, size) codes that best reconstruct what was observed."""

    def likely_codes(self, subjects: "TrainingShapes") -> Codes:
        """The (S, size) codes that best stand for the whole subjects in their population."""

    def part_modes(self, part: str) -> Codes:
        """(K, size) unit directions in which `part` varies, the strongest first."""


# Each class is imported on demand, since the networks bring in torch.
GENERATORS = {
    "tapered": "linear.generators.TaperedGenerator",
    "pca": "linear.generators.PcaGenerator",
    "independent": "networks.autoencoders.IndependentGenerator",
    "dependent": "networks.autoencoders.DependentGenerator",
}
AUTO = "auto"
GENERATOR_NAMES = (AUTO, *GENERATORS)


def needs_torch(name: str) -> bool:
    return GENERATORS.get(name, "").startswith("networks.")


def generator_class(name: str) -> type[Generator]:
    if name not in GENERATORS:
        raise unknown_name(name, "a generator", GENERATOR_NAMES)
    if needs_torch(name) and find_spec("torch") is None:
        raise InputError(f"The {name} generator needs PyTorch. Install it with: pip install torch")
    module_name, _, class_name = GENERATORS[name].rpartition(".")
    module = import_module(f"{__package__}.{module_name}")
    found: type[Generator] = getattr(module, class_name)
    return found
