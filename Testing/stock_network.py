"""The shipped networks on torch-geometric's ChebConv and PyTorch's own layers, for comparison."""

import numpy as np
import torch
from torch import nn
from torch_geometric.nn import ChebConv

from VirtualChimaeraLib.models.networks.blocks import Decoder, Encoder


class StockConv(nn.Module):
    """ChebConv with a tuned convolution's weights, on its own (B, V, C) layout."""

    def __init__(self, tuned, edges):
        super().__init__()
        order, inputs, outputs = tuned.weight.shape
        self.conv = ChebConv(inputs, outputs, order, bias=False)
        for linear, weight in zip(self.conv.lins, tuned.weight.detach(), strict=True):
            linear.weight.data.copy_(weight.T)
        self.register_buffer("edges", torch.tensor(np.concatenate([edges, edges[:, ::-1]]).T))

    def forward(self, features):
        return self.conv(features, self.edges)


class StockBlock(nn.Module):
    def __init__(self, tuned, edges):
        super().__init__()
        self.first, self.second = StockConv(tuned.first, edges), StockConv(tuned.second, edges)
        self.norms = nn.ModuleList([tuned.first_norm, tuned.second_norm, tuned.residual_norm])

    def _norm(self, index, features):
        norm = self.norms[index]
        return nn.functional.instance_norm(features.transpose(1, 2), weight=norm.weight, bias=norm.bias).transpose(1, 2)

    def forward(self, features, up=None):
        features = features if up is None else up(features)
        hidden = nn.functional.elu(self._norm(0, self.first(features.transpose(0, 1).contiguous())))
        return (nn.functional.elu(self._norm(1, self.second(hidden))) + self._norm(2, hidden)).transpose(0, 1)


def on_stock_layers(network):
    """Replace every block of `network`, in place, keeping its weights."""
    for module in list(network.modules()):
        if isinstance(module, Encoder | Decoder):
            module.blocks = nn.ModuleList(map(StockBlock, module.blocks, module.pyramid.edges))
    return network
