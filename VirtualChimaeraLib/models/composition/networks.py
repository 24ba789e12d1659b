"""The paper's two self-supervised composition networks. Parts are (N, B, 3) positions of a layout's rows."""

import numpy as np
import torch
from scipy.sparse import coo_array, diags_array, eye_array
from torch import Tensor, nn

from ...anatomy.layout import Layout
from ..networks.blocks import Decoder, Encoder
from ..networks.part_vae import UNIT, PartEncoder, summarise
from ..networks.pyramid import Pyramid
from ..networks.side_by_side import side_by_side
from ..networks.sparse import LinearMap, differences_of
from ..networks.weights import vertex_major
from .seams import seam_pairs

# The similarity network gives these numbers for each part that moves.
_SHIFT = slice(0, 3)
_SCALE = 3
_QUATERNION_REAL = 4
_QUATERNION_IMAGINARY = slice(5, 8)
_POSE_OUTPUTS = 8

_HIDDEN_UNITS = 64
_HIDDEN_DIVISOR = 8  # Each hidden unit sums thousands of features, so it is scaled down.
_TURN_GAIN = 0.05  # of a quaternion for one unit of output, since parts need only small turns
_MOST_SCALING = 0.01  # as a logarithm. Equation 7 alone would shrink every part to a point.
_SCALING_WEIGHT = 20.0  # in the loss

_NON_RIGID_INPUTS = 7  # a vertex's gap, its place, and whether it is on a seam
_PLACE_UNIT = 4  # radii of the atlas
_SQUARED_GAP_FLOOR = 1e-4  # mm². It avoids dividing by zero when the seams are closed already.
_LAPLACIAN_WEIGHT = 8.0  # in the loss, on rough displacements
_SPARSITY_WEIGHT = 0.05  # in the loss, on the length of displacements
_VOLUME_WEIGHT = 10.0  # in the loss, on the share by which a chamber's volume changes


class _OnLayout(nn.Module):
    """What both networks know of the layout."""

    rest: Tensor  # (N, 1, 3) the atlas's positions

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.unit_mm = UNIT * layout.atlas.radius_mm
        self.register_buffer("rest", vertex_major(layout.points[None]), persistent=False)
        self._gaps = differences_of(seam_pairs(layout), len(layout.vertices))

    def seam_loss(self, parts: Tensor) -> Tensor:
        """The paper's equation 7: the mean L1 distance between the copies of a shared vertex."""
        gaps = self._gaps(parts)
        return 3 * gaps.abs().mean()  # A distance sums three coordinates.


class SimilarityNetwork(_OnLayout):
    """Reads all parts, and gives each but the first a translation, a scale and a quaternion."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self._rows = list(layout.rows.values())
        self._encoders = [PartEncoder(layout, part) for part in layout.rows]
        self.encoders = nn.ModuleList(self._encoders)  # PyTorch finds no parameters in a plain list.
        feature_count = sum(encoder.size for encoder in self._encoders)
        moving_parts = len(self._rows) - 1
        self.hidden = nn.Linear(feature_count, _HIDDEN_UNITS)
        self.head = nn.Linear(_HIDDEN_UNITS, _POSE_OUTPUTS * moving_parts, bias=False)
        nn.init.zeros_(self.head.weight)  # A new network moves nothing.

    def forward(self, parts: Tensor) -> tuple[Tensor, Tensor]:
        """The moved parts, and the (B, parts − 1) logarithms of their scales."""
        poses = self._poses(parts)
        log_scales = _MOST_SCALING * poses[..., _SCALE].tanh()
        real = 1 + _TURN_GAIN * poses[..., _QUATERNION_REAL]
        imaginary = _TURN_GAIN * poses[..., _QUATERNION_IMAGINARY]
        matrices = _rotations(real, imaginary) * log_scales.exp()[..., None, None]

        fixed_rows, *moving_rows = self._rows
        moved = [parts[fixed_rows]]
        for index, rows in enumerate(moving_rows):
            centre = self.rest[rows].mean(dim=0)
            turned = torch.einsum("vbi,bij->vbj", parts[rows] - centre, matrices[:, index])
            shift = self.unit_mm * poses[:, index, _SHIFT]
            moved.append(turned + centre + shift)
        return torch.cat(moved), log_scales

    def _poses(self, parts: Tensor) -> Tensor:
        """(B, parts − 1, 8): the raw outputs for each part that moves."""
        offsets = parts - self.rest
        offsets_by_part = [offsets[rows] for rows in self._rows]
        summaries = side_by_side(summarise, self._encoders, offsets_by_part)
        features = torch.cat(list(summaries), dim=1)
        hidden = nn.functional.elu(self.hidden(features) / _HIDDEN_DIVISOR)
        return self.head(hidden).unflatten(1, (-1, _POSE_OUTPUTS))

    def loss(self, parts: Tensor) -> Tensor:
        moved, log_scales = self(parts)
        return self.seam_loss(moved) + _SCALING_WEIGHT * log_scales.abs().mean()


def _rotations(real: Tensor, imaginary: Tensor) -> Tensor:
    """(..., 3, 3) rotations of row vectors, from quaternions (w, v) of any length.

    R = I + 2 (w K + K²) / (w² + |v|²), where K is the matrix of the cross product with v.
    """
    identity = torch.eye(3, device=real.device)
    axes = identity.expand(*real.shape, 3, 3)
    cross = torch.linalg.cross(imaginary[..., None, :].expand_as(axes), axes)
    squared_lengths = real.square() + imaginary.square().sum(dim=-1)
    turn = real[..., None, None] * cross + cross @ cross
    return identity + 2 * turn / squared_lengths[..., None, None]


class NonRigidNetwork(_OnLayout):
    """A graph U-Net from the aligned parts to a displacement of every vertex.

    Beside each vertex's place it reads the gap to its copies in other parts. Gaps are divided by their
    size and the result multiplied by it, since instance normalisation would lose that size.
    """

    on_seam: Tensor  # (N, 1, 1)

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.pyramid = Pyramid(list(layout.hierarchies.values()), layout.atlas.mesh.points)
        self.encoder = Encoder(self.pyramid, _NON_RIGID_INPUTS)
        self.decoder = Decoder(self.pyramid, skips=True)
        self._to_middle = _gaps_to_middle(layout)
        self._place_unit_mm = _PLACE_UNIT * layout.atlas.radius_mm
        on_seam = layout.copies > 1
        self._seam_share = float(on_seam.mean())
        self.register_buffer("on_seam", vertex_major(on_seam[None, :, None]), persistent=False)

    def forward(self, parts: Tensor) -> Tensor:
        """The (N, B, 3) displacements."""
        gaps = self._to_middle(parts)
        mean_squares = gaps.square().mean(dim=(0, 2), keepdim=True) / self._seam_share
        gap_sizes = (mean_squares + _SQUARED_GAP_FLOOR).sqrt()
        places = (parts - self.rest.mean(dim=0)) / self._place_unit_mm
        on_seam = self.on_seam.expand(-1, parts.shape[1], 1)
        features = torch.cat([gaps / gap_sizes, places, on_seam], dim=2)
        coarsest, levels = self.encoder.with_levels(features)
        return self.decoder(coarsest, levels) * gap_sizes

    def loss(self, parts: Tensor, volume_slopes: Tensor) -> Tensor:
        """The paper's equation 8, and a price on changing a chamber's volume."""
        displacements = self(parts)
        growth = torch.einsum("cvi,vbi->cb", volume_slopes, displacements)
        seams = self.seam_loss(parts + displacements)
        roughness = _LAPLACIAN_WEIGHT * self.pyramid.laplacian_loss(displacements)
        movement = _SPARSITY_WEIGHT * 3 * displacements.abs().mean()
        volume_change = _VOLUME_WEIGHT * growth.abs().sum() / max(growth.numel(), 1)  # There may be no chamber.
        return seams + roughness + movement + volume_change


def _gaps_to_middle(layout: Layout) -> LinearMap:
    """The map to the offset from each row to the mean of its vertex's copies, which is zero away from the seams."""
    count = len(layout.vertices)
    row_to_vertex = coo_array((np.ones(count), (np.arange(count), layout.vertices))).tocsr()
    mean_of_copies = diags_array(1 / layout.copies) @ row_to_vertex @ row_to_vertex.T
    return LinearMap(mean_of_copies - eye_array(count))
