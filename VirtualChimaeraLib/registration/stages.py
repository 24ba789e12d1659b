"""The schedule of a fit: from a stiff atlas that is matched loosely, to a supple one that is matched closely."""

from dataclasses import dataclass

from ..anatomy.atlas import Atlas


def unit_mm_of(atlas: Atlas) -> float:
    """The unit of a fit's lengths: a hundredth of the atlas's radius, which is about 0.45 mm for the heart."""
    return atlas.radius_mm / 100


@dataclass(frozen=True, kw_only=True)
class Stage:
    """The settings for a few rounds of matching and deforming. Lengths are in the unit of `unit_mm_of`."""

    rounds: int
    functions: int  # how many of the atlas's smooth functions may be used
    sparse: bool  # whether to match only a quarter of the sites
    reach: float  # matches farther apart than this count less and less
    noise: float  # how far the boundary of a 10 × 10 patch may be off
    freedom: float  # how much smooth deformation is expected beyond the prior's examples
    normal: float  # the distance that facing 60° apart counts for
    breathing: bool = False  # moves slices, while the atlas is too stiff to follow their zigzag; skipped without any
    firm: bool = False  # resists straining the walls
    anchoring: float = 0  # how far an opening or a valve may be from where the subject shows it; 0 for anywhere


# These are enough to tell a good pose from a poor one, so they are run from every pose in contention.
COARSE = (
    Stage(rounds=4, functions=60, sparse=True, reach=30, noise=40, freedom=0.8, normal=25),
    Stage(rounds=4, functions=120, sparse=True, reach=20, noise=16, freedom=0.8, normal=18),
)

# These continue the coarse fit that was chosen.
FINE = (
    Stage(rounds=4, functions=120, sparse=True, reach=20, noise=30, freedom=0.8, normal=12, breathing=True),
    Stage(rounds=5, functions=200, sparse=True, reach=14, noise=6, freedom=1.0, normal=12, firm=True, anchoring=4),
    Stage(rounds=3, functions=800, sparse=False, reach=9, noise=2.5, freedom=1.0, normal=8, firm=True, anchoring=2),
    Stage(rounds=3, functions=800, sparse=False, reach=6, noise=1.25, freedom=1.0, normal=6, firm=True, anchoring=2),
)
