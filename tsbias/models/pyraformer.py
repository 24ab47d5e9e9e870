"""Pyraformer (Liu et al., ICLR 2022): attention along the edges of a pyramid of time scales.

The forecast reads only the last node of each scale, and a layer reaches one edge further. So the
nodes are sorted by their distance from those, and each layer computes only the ones that the later
layers can still reach. Their number follows from the depth, and stops growing with the input.
"""

import itertools
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsbias.config import ModelConfig
from tsbias.models.base import Forecaster
from tsbias.models.informer import AddNorm
from tsbias.models.layers import Embedding, FeedForward, Linear
from tsbias.ops.precision import full_precision, lowered, widened

Node = tuple[int, int]  # its scale, from the finest, and its step in that scale


class Pyramid:
    """The graph over `length` steps and the scales that `strides` make of them."""

    def __init__(self, length: int, strides: Sequence[int]) -> None:
        self.strides = strides
        self.sizes = [*itertools.accumulate(strides, int.__floordiv__, initial=length)]

    def index(self, node: Node) -> int:
        """A node's place when the scales are joined."""
        return sum(self.sizes[: node[0]]) + node[1]

    def attended(self, node: Node) -> Iterator[Node]:
        """The node itself, its neighbours in scale, its children and its parent."""
        scale, step = node
        size = self.sizes[scale]
        yield from ((scale, near) for near in range(max(0, step - 1), min(size, step + 2)))
        if scale > 0:
            stride = self.strides[scale - 1]
            end = self.sizes[scale - 1] if step == size - 1 else (step + 1) * stride
            yield from ((scale - 1, child) for child in range(step * stride, end))
        if scale < len(self.strides):
            yield scale + 1, min(step // self.strides[scale], self.sizes[scale + 1] - 1)

    def reach(self, edges: int) -> tuple[list[Node], list[int]]:
        """The nodes within `edges` of a last node, nearest first; and how many within 0, 1, ..."""
        nodes = [(scale, size - 1) for scale, size in enumerate(self.sizes)]
        counts = [len(nodes)]
        for _ in range(edges):
            nodes = [*dict.fromkeys(itertools.chain(nodes, *map(self.attended, nodes)))]
            counts.append(len(nodes))
        return nodes, counts

    def mask(self, queries: Sequence[Node], keys: Sequence[Node]) -> Tensor:
        place = {node: column for column, node in enumerate(keys)}
        mask = torch.zeros(len(queries), len(keys), dtype=torch.bool)
        for row, node in enumerate(queries):
            mask[row, [place[other] for other in self.attended(node)]] = True
        return mask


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
        self.heads = config.n_heads
        joined = config.n_heads * config.pyramid_head_width
        self.query, self.key, self.value = (
            Linear(config.d_model, joined, bias=False) for _ in range(3)
        )
        self.out = Linear(joined, config.d_model)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """The first nodes of x, one for each row of `mask`, attend to all of x."""
        x = lowered(x)
        q, k, v = (
            projected.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for projected in (self.query(x[:, : len(mask)]), self.key(x), self.value(x))
        )
        if x.is_cpu:  # where torch's 16-bit attention is several times slower
            q, k, v = map(widened, (q, k, v))
        with full_precision(x):
            attended = functional.scaled_dot_product_attention(q, k, v, mask).to(x.dtype)
        out: Tensor = self.out(attended.transpose(1, 2).flatten(2))
        return out


class Layer(nn.Module):
    def __init__(self, config: ModelConfig, queries: int) -> None:
        super().__init__()
        self.queries = queries
        self.attention = Attention(config)
        self.feed_forward = FeedForward(config, bias=True)
        self.norm1, self.norm2 = AddNorm(config), AddNorm(config)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.norm1(x[:, : self.queries], self.attention(x, mask[: self.queries, : x.shape[1]]))
        out: Tensor = self.norm2(x, self.feed_forward(x))
        return out


class Pyraformer(Forecaster):
    reached: Tensor
    mask: Tensor

    def __init__(self, config: ModelConfig, channels: int, marks: int) -> None:
        super().__init__(config, channels, marks)
        width, narrow = config.d_model, max(1, config.d_model // 4)
        pyramid = Pyramid(config.seq_len + 1, config.pyramid_strides)
        nodes, counts = pyramid.reach(config.e_layers)
        reached = torch.tensor([pyramid.index(node) for node in nodes])
        self.register_buffer("reached", reached, persistent=False)
        self.register_buffer("mask", pyramid.mask(nodes[: counts[-2]], nodes), persistent=False)
        self.embedding = Embedding(config, channels, marks, positions=config.seq_len + 1)
        self.narrow, self.widen = Linear(width, narrow), Linear(narrow, width)
        self.scales = nn.ModuleList(Coarsen(narrow, stride) for stride in pyramid.strides)
        self.norm = nn.LayerNorm(width)
        self.layers = nn.ModuleList(Layer(config, count) for count in reversed(counts[:-1]))
        self.projection = Linear(counts[0] * width, config.pred_len * channels, bias=False)

    def forecast(self, x: Tensor, x_marks: Tensor, y_marks: Tensor) -> Tensor:
        finest = self.embedding(
            functional.pad(x, (0, 0, 0, 1)), torch.cat([x_marks, y_marks[:, :1]], 1)
        )
        scales = [self.narrow(finest)]
        for coarsen in self.scales:
            scales.append(coarsen(scales[-1]))
        nodes = torch.cat([finest, self.widen(torch.cat(scales[1:], 1)).to(finest.dtype)], 1)
        nodes = self.norm(nodes.index_select(1, self.reached))
        for layer in self.layers:
            nodes = layer(nodes, self.mask)
        with full_precision(x):
            out: Tensor = self.projection(nodes.flatten(1))
        return out.view(len(x), self.pred_len, self.channels)
