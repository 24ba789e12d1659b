"""The paper's two generators as networks, and the loss of its equations 1 to 6."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...anatomy.layout import Layout
from ..settings import PAPER_EPOCHS
from .batches import Batches, Picks
from .part_vae import PartVae, decode, encode, kl_divergence
from .side_by_side import mean_loss, side_by_side

INDEPENDENT_SIZES = (16, 12, 16, 12, 8)  # the paper's latent sizes, for the parts in the atlas's order
SHARED_SIZE_PER_PART = 12  # entries of the dependent generator's latent vector
LAPLACIAN_WEIGHT = 8.0  # of equation 4 in the loss
EDGE_WEIGHT = 1.0  # of equation 5 in the loss
_FIRST_KL_WEIGHT = 1e-6
_KL_GROWTH = 1.25  # each epoch
_LAST_KL_WEIGHT = 1e-4
_SHAPES_AT_ONCE = 16  # outside training


def kl_weight(done: float) -> float:
    """The paper's warm-up, by the share of training `done`: nothing for half the epochs, and then a steady growth."""
    epochs_past_half = int(done * PAPER_EPOCHS) - PAPER_EPOCHS // 2
    if epochs_past_half < 0:
        return 0.0
    return min(_FIRST_KL_WEIGHT * _KL_GROWTH**epochs_past_half, _LAST_KL_WEIGHT)


def reconstruction_loss(decoded: Tensor, truth: Tensor, observed: Tensor) -> Tensor:
    """The mean L1 error of the observed vertices."""
    errors = (decoded - truth).abs() * observed
    return errors.sum() / observed.sum().clamp(min=1)


class _PartBatch(NamedTuple):
    """One part's network, and what it learns from in one step."""

    vae: PartVae
    truth: Tensor  # (V, B, 3) offsets
    observed: Tensor  # (V, B, 1)


def _shape_losses(parts: Sequence[_PartBatch], codes: Sequence[Tensor]) -> list[Tensor]:
    """Each part's reconstruction loss, with the paper's two regularisers.

    Taken literally, those shrink a mesh and flatten real variation. Here they act on the error, so they ask for a
    surface as smooth as the subject's own.
    """
    decoded_parts = decode([part.vae for part in parts], codes)
    losses = []
    for part, decoded in zip(parts, decoded_parts, strict=True):
        shows_part = part.observed.amax(dim=0)
        error = (decoded - part.truth) * shows_part
        bending = LAPLACIAN_WEIGHT * part.vae.pyramid.laplacian_loss(error)
        stretching = EDGE_WEIGHT * part.vae.pyramid.edge_loss(error)
        roughness = bending + stretching
        losses.append(reconstruction_loss(decoded, part.truth, part.observed) + roughness)
    return losses


def _autoencoder_losses(parts: Sequence[_PartBatch], noises: Sequence[Tensor], done: float) -> list[Tensor]:
    """Each part's loss when it is decoded from its own posterior."""
    vaes = [part.vae for part in parts]
    posteriors = encode(vaes, [part.truth for part in parts])
    codes = [_sampled(posterior, noise) for posterior, noise in zip(posteriors, noises, strict=True)]
    shape_losses = _shape_losses(parts, codes)
    losses = []
    for shape_loss, posterior in zip(shape_losses, posteriors, strict=True):
        divergence = kl_divergence(posterior).mean()
        losses.append(shape_loss + kl_weight(done) * divergence)
    return losses


def _sampled(posterior: Tensor, noise: Tensor) -> Tensor:
    """μ + σ·noise, from a (2, B, latent) posterior."""
    mean = posterior[0]
    spread = (posterior[1] / 2).exp()
    return mean + noise * spread


class IndependentVaes(nn.Module):
    """One autoencoder for each part. The latent vector is theirs, end to end."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.spans = self._spans(list(layout.rows))
        self.size = max(span.stop for span in self.spans.values())
        self.vaes: dict[str, PartVae] = {}
        for part, span in self.spans.items():
            self.vaes[part] = PartVae(layout, part, latent_size=span.stop - span.start)
        self.registered = nn.ModuleList(self.vaes.values())  # PyTorch finds no parameters in a plain dictionary.

    @staticmethod
    def _spans(parts: list[str]) -> dict[str, slice]:
        """Where each part's code lies in the latent vector."""
        spans = {}
        start = 0
        for part, size in zip(parts, cycle(INDEPENDENT_SIZES)):
            spans[part] = slice(start, start + size)
            start += size
        return spans

    def loss(self, batches: Mapping[str, Batches], usable: Tensor, size: int, augment: bool, done: float) -> Tensor:
        """The loss of one step on `size` of the `usable` subjects, when the share `done` of training is over."""
        parts = []
        noises = []
        for vae, part_batches in zip(self.vaes.values(), batches.values(), strict=True):
            candidates = part_batches.shown & usable
            pairs = torch.multinomial(candidates.float(), 2 * size, replacement=True).view(2, -1)
            truth, observed = part_batches.take(Picks(pairs, augment))
            parts.append(_PartBatch(vae, truth, observed))
            # The noise is drawn here, because the parts may run on threads, in any order.
            noises.append(torch.randn(size, vae.expand.in_features, device=usable.device))
        return mean_loss(partial(_autoencoder_losses, done=done), parts, noises)

    def decode(self, latents: Tensor) -> list[Tensor]:
        """From (B, size) latent vectors to each part's (V, B, 3) offsets."""
        vaes = list(self.vaes.values())
        by_batch = []
        for batch in latents.split(_SHAPES_AT_ONCE):
            codes = [batch[:, span] for span in self.spans.values()]
            by_batch.append(side_by_side(decode, vaes, codes))
        by_part = zip(*by_batch, strict=True)
        return [torch.cat(pieces, dim=1) for pieces in by_part]

    def latents(self, offsets: Mapping[str, Tensor], shown: Mapping[str, Tensor]) -> Tensor:
        """(S, size): each entry's mean over the shown parts that encode it, or not a number where none does."""
        means = self._posterior_means(offsets)
        totals = means[0].new_zeros(len(means[0]), self.size)
        counts = torch.zeros_like(totals)
        for (part, span), part_means in zip(self.spans.items(), means, strict=True):
            weights = shown[part][:, None]
            totals[:, span] += part_means * weights
            counts[:, span] += weights
        return totals / counts

    def _posterior_means(self, offsets: Mapping[str, Tensor]) -> list[Tensor]:
        """From each part's (V, S, 3) offsets to its (S, latent) means."""
        vaes = list(self.vaes.values())
        split_offsets = [offsets[part].split(_SHAPES_AT_ONCE, dim=1) for part in self.vaes]
        by_batch = []
        for batch in zip(*split_offsets, strict=True):
            posteriors = side_by_side(encode, vaes, batch)
            by_batch.append([mean for mean, _ in posteriors])
        by_part = zip(*by_batch, strict=True)
        return [torch.cat(pieces) for pieces in by_part]

    def held_out_error(self, batches: Mapping[str, Batches], held_out: Tensor) -> float:
        """The sum of the parts' reconstruction losses on the subjects that the mask `held_out` picks."""
        offsets = {part: batches[part].offsets[:, held_out] for part in batches}
        shown = {part: batches[part].shown[held_out] for part in batches}
        latents = self.latents(offsets, shown).nan_to_num()
        errors = []
        for part, decoded in zip(self.vaes, self.decode(latents), strict=True):
            observed = batches[part].observed[:, held_out]
            errors.append(reconstruction_loss(decoded, offsets[part], observed).item())
        return sum(errors)


class DependentVaes(IndependentVaes):
    """The multi-channel autoencoder: every encoder gives, and every decoder takes, the whole latent vector."""

    @staticmethod
    def _spans(parts: list[str]) -> dict[str, slice]:
        everything = slice(0, SHARED_SIZE_PER_PART * len(parts))
        return dict.fromkeys(parts, everything)

    def loss(self, batches: Mapping[str, Batches], usable: Tensor, size: int, augment: bool, done: float) -> Tensor:
        """The paper's equation 3, over the observed parts.

        That decodes each part from every part. Here each is decoded from one at random, which gives the same sum on
        average, at a fifth of the cost.
        """
        shown_by_part = [part_batches.shown & usable for part_batches in batches.values()]
        shown = torch.stack(shown_by_part, dim=1)  # (S, parts)
        picks = Picks(_draw_pairs(shown, size), augment)
        shown_in_batch = shown[picks.first]  # (B, parts)
        parts = []
        for part, vae in self.vaes.items():
            truth, observed = batches[part].take(picks)
            parts.append(_PartBatch(vae, truth, observed))

        vaes = list(self.vaes.values())
        posteriors = side_by_side(encode, vaes, [part.truth for part in parts])
        samples = [_sampled(posterior, torch.randn_like(posterior[0])) for posterior in posteriors]
        codes = torch.stack(samples, dim=1)  # (B, parts, latent)
        divergences = torch.stack([kl_divergence(posterior) for posterior in posteriors], dim=1)

        chosen_codes = _draw_codes(codes, shown_in_batch)
        shape_loss = mean_loss(_shape_losses, parts, chosen_codes)
        divergence = (divergences * shown_in_batch).mean()
        return shape_loss + kl_weight(done) * divergence


def _draw_pairs(shown: Tensor, size: int) -> Tensor:
    """(2, size) subjects to blend, from their (S, parts) mask. Each second one shows all that the first one does."""
    rarity = (shown / shown.sum(dim=0)).amax(dim=1)  # Drawing by it keeps rarely seen parts from being starved.
    first = torch.multinomial(rarity, size, replacement=True)
    covers_first = (shown[first, None] <= shown).all(dim=2)
    second = torch.multinomial(covers_first.float(), 1)[:, 0]
    return torch.stack([first, second])


def _draw_codes(codes: Tensor, shown: Tensor) -> list[Tensor]:
    """For each part's decoder, the (B, latent) codes that a random one of each shape's `shown` parts gave."""
    shape_count, part_count = shown.shape
    sources = torch.multinomial(shown.float(), part_count, replacement=True)
    shapes = torch.arange(shape_count, device=sources.device)
    return [codes[shapes, source] for source in sources.T]
