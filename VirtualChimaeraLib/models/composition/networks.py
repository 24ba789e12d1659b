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
from ..networks.sparse import LinearMap
from ..networks.weights import vertex_major
from .seams import seam_pairs

_MOST_SCALING = 0.01  # equation 7 alone would shrink every part to a point
_SCALING_WEIGHT = 20.0
_LAPLACIAN_WEIGHT, _SPARSITY_WEIGHT, _VOLUME_WEIGHT = 8.0, 0.05, 10.0


class _OnLayout(nn.Module):
    rest: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.unit_mm = UNIT * layout.atlas.radius_mm
        self.register_buffer("rest", vertex_major(layout.points[None]), persistent=False)
        rows, pairs = eye_array(len(layout.vertices)).tocsr(), seam_pairs(layout)
        self._gaps = LinearMap(rows[pairs[:, 0]] - rows[pairs[:, 1]])

    def seam_loss(self, parts: Tensor) -> Tensor:
        """Equation 7: the mean L1 distance between the copies of a shared vertex."""
        return 3 * self._gaps(parts).abs().mean()


class SimilarityNetwork(_OnLayout):
    """Reads all parts, and gives each but the first a translation, a scale and a quaternion."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self._rows = list(layout.rows.values())
        self._encoders = encoders = [PartEncoder(layout, part) for part in layout.rows]
        self.encoders = nn.ModuleList(encoders)
        self.hidden = nn.Linear(sum(encoder.size for encoder in encoders), 64)
        self.head = nn.Linear(64, 8 * (len(self._rows) - 1), bias=False)
        nn.init.zeros_(self.head.weight)

    def forward(self, parts: Tensor) -> tuple[Tensor, Tensor]:
        """The moved parts, and the (B, parts − 1) logarithms of their scales."""
        offsets = parts - self.rest
        summaries = side_by_side(summarise, self._encoders, [offsets[rows] for rows in self._rows])
        features = torch.cat(list(summaries), dim=1)
        outputs = self.head(nn.functional.elu(self.hidden(features) / 8)).unflatten(1, (-1, 8))
        log_scales = _MOST_SCALING * outputs[..., 3].tanh()
        matrices = _rotations(1 + 0.05 * outputs[..., 4], 0.05 * outputs[..., 5:]) * log_scales.exp()[..., None, None]
        moved = [parts[self._rows[0]]]
        for index, rows in enumerate(self._rows[1:]):
            centre = self.rest[rows].mean(dim=0)
            turned = torch.einsum("vbi,bij->vbj", parts[rows] - centre, matrices[:, index])
            moved.append(turned + centre + self.unit_mm * outputs[:, index, :3])
        return torch.cat(moved), log_scales

    def loss(self, parts: Tensor) -> Tensor:
        moved, log_scales = self(parts)
        return self.seam_loss(moved) + _SCALING_WEIGHT * log_scales.abs().mean()


def _rotations(real: Tensor, imaginary: Tensor) -> Tensor:
    """Rotation matrices from quaternions of any length."""
    identity = torch.eye(3, device=real.device)
    rows = identity.expand(*real.shape, 3, 3)
    cross = torch.linalg.cross(imaginary[..., None, :].expand_as(rows), rows)
    norms = (real.square() + imaginary.square().sum(dim=-1))[..., None, None]
    return identity + 2 * (real[..., None, None] * cross + cross @ cross) / norms


class NonRigidNetwork(_OnLayout):
    """A graph U-Net from the aligned parts to a displacement of every vertex.

    Beside each vertex's place it reads the gap to its copies in other parts. Gaps are divided by their
    size and the result multiplied by it, since instance normalisation would lose that size.
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.pyramid = Pyramid(list(layout.hierarchies.values()), layout.atlas.mesh.points)
        self.encoder, self.decoder = Encoder(self.pyramid, 7), Decoder(self.pyramid, skips=True)
        count = len(layout.vertices)
        member = coo_array((np.ones(count), (np.arange(count), layout.vertices))).tocsr()
        self._to_middle = LinearMap(diags_array(1 / layout.copies) @ member @ member.T - eye_array(count))
        self._radius_mm, self._seam_share = layout.atlas.radius_mm, float((layout.copies > 1).mean())
        self.register_buffer("on_seam", vertex_major((layout.copies > 1)[None, :, None]), persistent=False)

    on_seam: Tensor

    def forward(self, parts: Tensor) -> Tensor:
        """The displacements."""
        gaps = self._to_middle(parts)
        size = (gaps.square().mean(dim=(0, 2), keepdim=True) / self._seam_share + 1e-4).sqrt()
        places = (parts - self.rest.mean(dim=0)) / (4 * self._radius_mm)
        features = torch.cat([gaps / size, places, self.on_seam.expand(-1, parts.shape[1], 1)], dim=2)
        return self.decoder(*self.encoder.with_levels(features)) * size

    def loss(self, parts: Tensor, volume_slopes: Tensor) -> Tensor:
        """Equation 8, and a price on changing a chamber's volume."""
        displacements = self(parts)
        growth = torch.einsum("cvi,vbi->cb", volume_slopes, displacements)
        return (
            self.seam_loss(parts + displacements)
            + _LAPLACIAN_WEIGHT * self.pyramid.laplacian_loss(displacements)
            + _SPARSITY_WEIGHT * 3 * displacements.abs().mean()
            + _VOLUME_WEIGHT * growth.abs().sum() / max(growth.numel(), 1)
        )
