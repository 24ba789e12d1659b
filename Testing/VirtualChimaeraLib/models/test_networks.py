import copy
from unittest import mock

import numpy as np
import pytest
import torch

from Testing.stock_network import StockConv, on_stock_layers
from Testing.training_cases import NETWORKS, training_case
from VirtualChimaeraLib import InputError
from VirtualChimaeraLib.anatomy.layout import Layout
from VirtualChimaeraLib.models.networks.chebyshev import ChebyshevConv, ScaledLaplacian, _Polynomial
from VirtualChimaeraLib.models.networks.device import choose_device
from VirtualChimaeraLib.models.networks.optimising import Training, make_optimiser, take_step
from VirtualChimaeraLib.models.networks.part_vae import PartVae, decode, encode
from VirtualChimaeraLib.models.networks.side_by_side import parts_at_once
from VirtualChimaeraLib.models.networks.weights import load_weights, seeded, weights_of
from VirtualChimaeraLib.runtime.archive import read_archive
from VirtualChimaeraLib.runtime.progress import silent

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


@pytest.fixture(scope="module")
def layout(atlas):
    return Layout.of(atlas, 1000)


@pytest.fixture(params=[False, True][: 1 + torch.backends.mkldnn.is_available()], ids=["blas", "onednn"])
def either_library(request, monkeypatch):
    monkeypatch.setattr("VirtualChimaeraLib.models.networks.chebyshev._USE_ONEDNN", request.param)


@pytest.mark.usefixtures("either_library")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("inputs", "outputs", "input_gradient"), [(3, 16, False), (16, 32, True), (32, 32, True), (64, 16, True)]
)
def test_the_convolution_matches_chebconv_in_values_and_gradients(layout, device, inputs, outputs, input_gradient):
    graph = layout.hierarchies["lv"][0]
    count = len(graph.vertices) + 1  # one vertex has no neighbours
    with seeded(0):
        tuned = ChebyshevConv(ScaledLaplacian(graph.edges, count), inputs, outputs)
        stock, tuned = StockConv(tuned, graph.edges).to(device), tuned.to(device)
        features, probe = torch.randn(count, 4, inputs).to(device), torch.randn(count, 4, outputs).to(device)
    a, b = (features.clone().requires_grad_(input_gradient) for _ in range(2))
    ours, theirs = tuned(a), stock(b.transpose(0, 1)).transpose(0, 1)
    (ours * probe).sum().backward()
    (theirs * probe).sum().backward()
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(a.grad, b.grad, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(
        tuned.weight.grad, torch.stack([lin.weight.grad.T for lin in stock.conv.lins]), atol=2e-3, rtol=1e-4
    )


@pytest.mark.usefixtures("either_library")
@pytest.mark.parametrize("device", DEVICES)
def test_the_whole_autoencoder_matches_one_of_stock_layers(layout, device):
    with seeded(0):
        tuned = PartVae(layout, "la", 16)
        stock = on_stock_layers(copy.deepcopy(tuned))
        offsets = 3 * torch.randn(tuned.pyramid.sizes[0], 2, 3).to(device)
    results = []
    for network in (tuned.to(device), stock.to(device)):
        given = offsets.clone().requires_grad_()
        decoded = decode([network], [encode([network], [given])[0][0]])[0]
        (decoded * offsets).sum().backward()
        results.append((decoded, given.grad))
    torch.testing.assert_close(*results, atol=2e-3, rtol=2e-2)
    for ours, theirs in zip(tuned.decoder.blocks, stock.decoder.blocks, strict=True):
        by_stock = torch.stack([lin.weight.grad.T for lin in theirs.first.conv.lins])
        for a, b in ((ours.first.weight.grad, by_stock), (ours.first_norm.bias.grad, theirs.norms[0].bias.grad)):
            assert (a - b).norm() < 2e-3 * b.norm()


def test_a_gpu_without_kernels_is_not_used(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nmore text")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    device, sentence = choose_device("auto")
    assert device.type == "cpu"
    assert "no kernel image" in sentence
    with pytest.raises(InputError, match="no kernel image"):
        choose_device("cuda")


def test_training_stops_early_and_keeps_the_best_weights():
    line, said = torch.nn.Linear(1, 1, bias=False), []
    torch.nn.init.zeros_(line.weight)
    # Training pulls the weight towards 10, while held-out subjects are best served at 1.
    Training("T", 200, 1, 0.02, False, 0, said.append, None).run(
        line, lambda *_: (10 - line.weight).sum(), lambda: abs(line.weight.item() - 1)
    )
    assert line.weight.item() == pytest.approx(1, abs=0.01)
    assert "stopped after step 110" in said[-1].text
    assert np.isfinite([update.loss for update in said[:-1]]).all()


def test_a_full_gpu_halves_the_batch_and_keeps_the_run():
    line, batches, said = torch.nn.Linear(1, 1), [], []

    def loss(done, batch):
        if batch > (3 if done > 0.5 else 16):
            raise torch.cuda.OutOfMemoryError
        batches.append(batch)
        return line.weight.sum()

    Training("T", 6, 16, 0.02, False, 0, said.append, None).run(line, loss)
    assert batches == [16, 16, 16, 2, 2, 2]
    assert sum("batches shrink" in update.text for update in said) == 3


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("spoil", [lambda loss: loss * np.nan, lambda loss: loss + np.inf], ids=["weights", "loss"])
def test_a_loss_that_is_not_finite_stops_training_and_is_never_checkpointed(tmp_path, monkeypatch, spoil, device):
    monkeypatch.setattr("VirtualChimaeraLib.models.networks.optimising.CHECKPOINT_EVERY_S", 0)
    line, steps = torch.nn.Linear(1, 1, bias=False).to(device), iter(range(1, 101))
    with pytest.raises(InputError, match="no longer finite by step 4"):
        Training("T", 100, 1, 0.02, False, 0, silent, tmp_path / "c.npz").run(
            line, lambda *_: spoil(line.weight.sum()) if next(steps) == 4 else line.weight.sum()
        )
    counters, arrays = read_archive(tmp_path / "c.npz", "checkpoint")
    assert counters["step"] == 3
    assert all(np.isfinite(array).all() for array in arrays.values())


def test_weights_find_their_layers_by_name_and_refuse_another_network():
    def network(*names):
        return torch.nn.ModuleDict({name: torch.nn.Linear(3, 3) for name in names})

    first, reordered = network("a", "b"), network("b", "a")
    load_weights(reordered, weights_of(first))
    torch.testing.assert_close(reordered["a"].weight, first["a"].weight, atol=1e-3, rtol=0)
    with pytest.raises(RuntimeError, match=r"c\.weight"):
        load_weights(network("a", "c"), weights_of(first))


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.slow
def test_threads_change_no_weight(name):
    results, threads = [], torch.get_num_threads()
    for count in (1, 3):
        network, loss = training_case(name, "cpu", resolution=600)
        torch.set_num_threads(count)
        Training("T", 2, 2, 0.01, False, 0, silent, None).run(
            network, lambda _, batch, loss=loss, own=network: loss(own, batch)
        )
        results.append(torch.nn.utils.parameters_to_vector(network.parameters()))
    torch.set_num_threads(threads)
    assert torch.equal(*results)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["independent", "dependent", "similarity"])
def test_stacked_parts_give_the_same_loss_and_gradients_with_a_fifth_of_the_convolutions(name, device):
    network, loss = training_case(name, device, resolution=600)
    with seeded(1), torch.no_grad():
        for parameter in network.parameters():  # the parts' norms start alike, and one head starts at zero
            parameter += 0.02 * torch.randn_like(parameter)
    results = {}
    for stack in (False, True):
        network.zero_grad()
        with (
            seeded(0),
            parts_at_once(stack=stack),
            mock.patch.object(_Polynomial, "apply", wraps=_Polynomial.apply) as spy,
        ):
            (value := loss(network, 3)).backward()
        results[stack] = value.item(), spy.call_count, [parameter.grad for parameter in network.parameters()]
    (value, calls, gradients), (stacked_value, stacked_calls, stacked_gradients) = results.values()
    assert stacked_value == pytest.approx(value, rel=1e-4)
    assert calls == 5 * stacked_calls > 0
    for plain, stacked in zip(gradients, stacked_gradients, strict=True):
        assert (plain - stacked).norm() < 1e-2 * plain.norm() + 1e-6


@pytest.mark.parametrize("name", NETWORKS)
@parts_at_once(stack=True)
def test_a_step_reads_no_value_and_stays_on_its_device(name, monkeypatch):
    """PyTorch's meta device holds no values, and refuses to mix with the CPU."""
    monkeypatch.setattr("VirtualChimaeraLib.models.networks.chebyshev._USE_ONEDNN", False)
    network, loss = training_case(name, "meta", resolution=600)
    loss(network, 2).backward()
    assert all(parameter.grad.is_meta for parameter in network.parameters())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("name", NETWORKS)
@parts_at_once(stack=True)
def test_a_cuda_step_never_waits_for_the_card(name):
    network, loss = training_case(name, "cuda", resolution=600)
    optimiser = make_optimiser(network, 1e-3)
    first = take_step(optimiser, lambda: loss(network, 4))
    torch.cuda.set_sync_debug_mode("error")
    try:
        second = take_step(optimiser, lambda: loss(network, 4))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.isfinite(first + second)
