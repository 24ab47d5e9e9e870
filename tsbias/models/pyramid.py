"""Pyraformer's graph of time scales, and which parts of it a layer has to compute."""

import itertools
import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

_TILE = 32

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

    def reach(self, edges: int) -> list[list[Node]]:
        """The nodes within `edges`, `edges` - 1, ... 0 edges of the last node of any scale."""
        reached = [[(scale, size - 1) for scale, size in enumerate(self.sizes)]]
        for _ in range(edges):
            nodes = {other for node in reached[0] for other in self.attended(node)}
            reached.insert(0, sorted(nodes, key=self._start))
        return reached

    def _start(self, node: Node) -> tuple[int, int]:
        """In this order, most of the nodes that a node attends to stand close to it."""
        scale, step = node
        return step * math.prod(self.strides[:scale]), -scale


class Tiles(nn.Module):
    """The attention of `queries` to `nodes`, as small dense tiles that hold all of its edges."""

    queries: Tensor  # [tiles · size], places in `nodes`; the last tile repeats its last query
    keys: Tensor  # [tiles · keys], the same
    mask: Tensor  # [tiles, 1, size, keys]

    def __init__(self, pyramid: Pyramid, queries: list[Node], nodes: list[Node]) -> None:
        super().__init__()
        self.used, self.count = len(queries), math.ceil(len(queries) / _TILE)
        size = math.ceil(self.used / self.count)
        queries = queries + queries[-1:] * (self.count * size - self.used)
        place = {node: index for index, node in enumerate(nodes)}
        edges = [{place[other] for other in pyramid.attended(node)} for node in queries]
        tiles = [edges[start : start + size] for start in range(0, len(edges), size)]
        keys = [sorted(set().union(*tile)) for tile in tiles]
        most = max(map(len, keys))
        keys = [own + [-1] * (most - len(own)) for own in keys]
        mask = [
            [[key in row for key in own] for row in tile]
            for tile, own in zip(tiles, keys, strict=True)
        ]
        self.register_buffer(
            "queries", torch.tensor([place[node] for node in queries]), persistent=False
        )
        self.register_buffer("keys", torch.tensor(keys).flatten().clamp(min=0), persistent=False)
        self.register_buffer("mask", torch.tensor(mask)[:, None], persistent=False)
