"""The figures that a cohort's table gives for each shape."""

from ..atlas.anatomy import Anatomy
from ..geometry.mesh import RegionMesh


def measure(mesh: RegionMesh, anatomy: Anatomy) -> dict[str, float]:
    volumes = mesh.volumes_ml()
    return {f"{part}_volume_ml": round(volumes[region], 2) for part, region in anatomy.chambers.items()}
