"""Pyraformer (Liu et al., ICLR 2022): attention along the edges of a pyramid of time scales.

The forecast reads only the last node of each scale, and a layer reaches one edge further. So each
layer computes only the nodes that the later layers can still reach, and that in small tiles: the
cost is linear in their number, which stops growing with the input.
"""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsbias.config import ModelConfig
from tsbias.models.base import Forecaster
from tsbias.models.informer import AddNorm
from tsbias.models.layers import Embedding, FeedForward, Linear
from tsbias.models.pyramid import Pyramid, Tiles
from tsbias.ops.precision import full_precision, lowered, widened


class Coarsen(nn.Module):
    """A convolution whose kernel is its stride, BatchNorm and ELU."""

    def __init__(self, width: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.convolution = Linear(stride * width, width)
        self.norm = nn.BatchNorm1d(width)

    def forward(self, x: Tensor) -> Tensor:
        steps, norm = x.shape[1] // self.stride, self.norm
        groups = x[:, : steps * self.stride].unflatten(1, (steps, self.stride)).flatten(2)
        y = self.convolution(groups).flatten(0, 1).to(norm.weight.dtype)
        if len(y) == 1:  # one window's only node has no statistics of its own
            y = functional.batch_norm(
                y, norm.running_mean, norm.running_var, norm.weight, norm.bias
            )
        else:
            y = norm(y)
        return functional.elu(y).view(len(x), steps, x.shape[2])


class Attention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads, self.width = config.n_heads, config.pyramid_head_width
        joined = self.heads * self.width
        self.query, self.key, self.value = (
            Linear(config.d_model, joined, bias=False) for _ in range(3)
        )
        self.out = Linear(joined, config.d_model)

    def forward(self, asking: Tensor, x: Tensor, tiles: Tiles) -> Tensor:
        x = lowered(x)
        k, v = (layer(x).index_select(1, tiles.keys) for layer in (self.key, self.value))
        q, k, v = (
            y.view(-1, y.shape[1] // tiles.count, self.heads, self.width).transpose(1, 2)
            for y in (self.query(asking), k, v)
        )
        if x.is_cpu:  # where torch's 16-bit attention is several times slower
            q, k, v = map(widened, (q, k, v))
        with full_precision(x):
            mask = tiles.mask.repeat(len(x), 1, 1, 1)
            attended = functional.scaled_dot_product_attention(q, k, v, mask).to(x.dtype)
        joined = attended.transpose(1, 2).reshape(*asking.shape[:2], self.out.in_features)
        out: Tensor = self.out(joined[:, : tiles.used])
        return out


class Layer(nn.Module):
    def __init__(self, config: ModelConfig, tiles: Tiles) -> None:
        super().__init__()
        self.tiles = tiles
        self.attention = Attention(config)
        self.feed_forward = FeedForward(config, bias=True)
        self.norm1, self.norm2 = AddNorm(config), AddNorm(config)

    def forward(self, x: Tensor) -> Tensor:
        asking = x.index_select(1, self.tiles.queries)
        x = self.norm1(asking[:, : self.tiles.used], self.attention(asking, x, self.tiles))
        out: Tensor = self.norm2(x, self.feed_forward(x))
        return out


class Pyraformer(Forecaster):
    places: Tensor  # of the nodes that the first layer reads

    def __init__(self, config: ModelConfig, channels: int, marks: int) -> None:
        super().__init__(config, channels, marks)
        width, narrow = config.d_model, max(1, config.d_model // 4)
        pyramid = Pyramid(config.seq_len + 1, config.pyramid_strides)
        reached = pyramid.reach(config.e_layers)
        self.register_buffer(
            "places", torch.tensor([*map(pyramid.index, reached[0])]), persistent=False
        )
        self.embedding = Embedding(config, channels, marks, positions=config.seq_len + 1)
        self.narrow, self.widen = Linear(width, narrow), Linear(narrow, width)
        self.scales = nn.ModuleList(Coarsen(narrow, stride) for stride in pyramid.strides)
        self.norm = nn.LayerNorm(width)
        tiles = (Tiles(pyramid, queries, nodes) for nodes, queries in itertools.pairwise(reached))
        self.layers = nn.Sequential(*(Layer(config, own) for own in tiles))
        self.projection = Linear(len(pyramid.sizes) * width, config.pred_len * channels, bias=False)

    def forecast(self, x: Tensor, x_marks: Tensor, y_marks: Tensor) -> Tensor:
        finest = self.embedding(
            functional.pad(x, (0, 0, 0, 1)), torch.cat([x_marks, y_marks[:, :1]], 1)
        )
        scales = [self.narrow(finest)]
        for coarsen in self.scales:
            scales.append(coarsen(scales[-1]))
        nodes = torch.cat([finest, self.widen(torch.cat(scales[1:], 1)).to(finest.dtype)], 1)
        last = self.layers(self.norm(nodes.index_select(1, self.places)))
        with full_precision(x):
            out: Tensor = self.projection(last.flatten(1))
        return out.view(len(x), self.pred_len, self.channels)
