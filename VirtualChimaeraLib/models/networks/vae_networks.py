"""The paper's two generators as networks, and the loss of equations 1 to 6."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...anatomy.layout import Layout
from .batches import Batches, Picks
from .part_vae import PartVae, decode, encode, kl_divergence
from .side_by_side import mean_loss, side_by_side

INDEPENDENT_SIZES = (16, 12, 16, 12, 8)  # the paper's, for the parts in the atlas's order
SHARED_SIZE_PER_PART = 12
LAPLACIAN_WEIGHT, EDGE_WEIGHT = 8.0, 1.0
_EPOCHS = 600
_AT_ONCE = 16  # shapes, outside training


def kl_weight(done: float) -> float:
    """The paper's warm-up: nothing for half the epochs, then 1e-6, growing by a quarter an epoch to 1e-4."""
    epochs_past_half = int(done * _EPOCHS) - _EPOCHS // 2
    return 0.0 if epochs_past_half < 0 else min(1e-6 * 1.25**epochs_past_half, 1e-4)


def reconstruction_loss(decoded: Tensor, truth: Tensor, observed: Tensor) -> Tensor:
    """The L1 error of the mean observed vertex."""
    return ((decoded - truth).abs() * observed).sum() / observed.sum().clamp(min=1)


class _Batch(NamedTuple):
    vae: PartVae
    truth: Tensor
    observed: Tensor


def _shape_losses(parts: Sequence[_Batch], codes: Sequence[Tensor]) -> list[Tensor]:
    """With the two regularisers. Taken literally they shrink a mesh and flatten real variation; here they act
    on the error, so they ask for a surface as smooth as the subject's own."""
    losses = []
    for (vae, truth, observed), decoded in zip(parts, decode([part.vae for part in parts], codes), strict=True):
        error, pyramid = (decoded - truth) * observed.amax(dim=0), vae.pyramid
        smoothness = LAPLACIAN_WEIGHT * pyramid.laplacian_loss(error) + EDGE_WEIGHT * pyramid.edge_loss(error)
        losses.append(reconstruction_loss(decoded, truth, observed) + smoothness)
    return losses


def _sampled(posterior: Tensor, noise: Tensor) -> Tensor:
    return posterior[0] + noise * (posterior[1] / 2).exp()


class IndependentVaes(nn.Module):
    """One autoencoder a part. The latent vector is theirs, end to end."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.spans = self._spans(list(layout.rows))
        self.size = max(span.stop for span in self.spans.values())
        self.vaes = {part: PartVae(layout, part, span.stop - span.start) for part, span in self.spans.items()}
        self.registered = nn.ModuleList(self.vaes.values())

    @staticmethod
    def _spans(parts: list[str]) -> dict[str, slice]:
        """Where each part's code lies in the latent vector."""
        sizes = [INDEPENDENT_SIZES[index % len(INDEPENDENT_SIZES)] for index in range(len(parts))]
        return {part: slice(sum(sizes[:index]), sum(sizes[: index + 1])) for index, part in enumerate(parts)}

    def loss(self, batches: Mapping[str, Batches], usable: Tensor, size: int, augment: bool, done: float) -> Tensor:
        """For one step on `size` of the `usable` subjects."""

        def losses(parts: Sequence[_Batch], noises: Sequence[Tensor]) -> list[Tensor]:
            posteriors = encode([part.vae for part in parts], [part.truth for part in parts])
            shapes = _shape_losses(parts, list(map(_sampled, posteriors, noises)))
            return [
                shape + kl_weight(done) * kl_divergence(*own).mean()
                for shape, own in zip(shapes, posteriors, strict=True)
            ]

        parts, noises = [], []
        for vae, own in zip(self.vaes.values(), batches.values(), strict=True):
            pairs = torch.multinomial(1.0 * (own.shown & usable), 2 * size, True).view(2, -1)
            parts.append(_Batch(vae, *own.take(Picks(pairs, augment))))
            noises.append(torch.randn(size, vae.expand.in_features, device=usable.device))
        return mean_loss(losses, parts, noises)

    def decode(self, latents: Tensor) -> list[Tensor]:
        """From (B, size) to each part's (V, B, 3) offsets."""
        batches = (
            side_by_side(decode, list(self.vaes.values()), [batch[:, span] for span in self.spans.values()])
            for batch in latents.split(_AT_ONCE)
        )
        return [torch.cat(own, dim=1) for own in zip(*batches, strict=True)]

    def latents(self, offsets: Mapping[str, Tensor], shown: Mapping[str, Tensor]) -> Tensor:
        """(S, size): the mean over the parts that speak for each entry; not a number where none does."""
        total = torch.zeros(len(next(iter(shown.values()))), self.size, device=next(self.parameters()).device)
        voices = torch.zeros_like(total)
        batches = zip(*(offsets[part].split(_AT_ONCE, dim=1) for part in self.vaes), strict=True)
        posteriors = [side_by_side(encode, list(self.vaes.values()), batch) for batch in batches]
        for index, part in enumerate(self.vaes):
            means = torch.cat([batch[index][0] for batch in posteriors])
            total[:, self.spans[part]] += means * shown[part][:, None]
            voices[:, self.spans[part]] += shown[part][:, None]
        return total / voices

    def held_out_error(self, batches: Mapping[str, Batches], held_out: Tensor) -> float:
        offsets = {part: own.offsets[:, held_out] for part, own in batches.items()}
        latents = self.latents(offsets, {part: own.shown[held_out] for part, own in batches.items()}).nan_to_num()
        return sum(
            reconstruction_loss(decoded, offsets[part], batches[part].observed[:, held_out]).item()
            for part, decoded in zip(self.vaes, self.decode(latents), strict=True)
        )


class DependentVaes(IndependentVaes):
    """The multi-channel autoencoder: every encoder gives, and every decoder takes, the whole latent vector."""

    @staticmethod
    def _spans(parts: list[str]) -> dict[str, slice]:
        return dict.fromkeys(parts, slice(0, SHARED_SIZE_PER_PART * len(parts)))

    def loss(self, batches: Mapping[str, Batches], usable: Tensor, size: int, augment: bool, done: float) -> Tensor:
        """Equation 3 over the observed parts. Each is decoded from one of them at random: the same sum on average,
        at a fifth of the cost."""
        shown = torch.stack([own.shown & usable for own in batches.values()], dim=1)
        rarity = (shown / shown.sum(dim=0)).amax(dim=1)  # so that rarely seen parts are not starved
        first = torch.multinomial(rarity, size, True)
        second = torch.multinomial(1.0 * (shown[first, None] <= shown).all(dim=2), 1)[:, 0]
        picks = Picks(torch.stack([first, second]), augment)
        parts = [_Batch(vae, *batches[part].take(picks)) for part, vae in self.vaes.items()]
        posteriors = side_by_side(encode, list(self.vaes.values()), [part.truth for part in parts])
        codes = torch.stack([_sampled(own, torch.randn_like(own[0])) for own in posteriors], dim=1)
        divergences = torch.stack([kl_divergence(*posterior) for posterior in posteriors], dim=1)
        sources = torch.multinomial(1.0 * shown[first], len(parts), True)
        chosen = [codes[torch.arange(size, device=source.device), source] for source in sources.T]
        return mean_loss(_shape_losses, parts, chosen) + kl_weight(done) * (divergences * shown[first]).mean()
