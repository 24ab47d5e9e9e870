"""The Legendre multiwavelet transform. A step holds ORDER coefficients of each channel."""

import math

import numpy as np
import torch
from numpy.polynomial import legendre
from numpy.typing import NDArray
from torch import Tensor, nn

from tsbias.ops.precision import full_precision

ORDER = 8


def legendre_filters(order: int = ORDER) -> NDArray[np.float64]:
    """The orthogonal matrix from two neighbours' coefficients to their smooth and detail parts."""

    def basis(x: NDArray[np.float64]) -> NDArray[np.float64]:
        """[points, order]: the polynomials, orthonormal under the mean over [-1, 1]."""
        return np.asarray(legendre.legvander(x, order - 1) * np.sqrt(2 * np.arange(order) + 1))

    x, weights = legendre.leggauss(order)
    halves = [basis((x + side) / 2).T * weights @ basis(x) for side in (-1, 1)]
    smooth = np.hstack(halves) / math.sqrt(8)
    # The wavelets are the left half's polynomials, made orthogonal to all that came before.
    q, r = np.linalg.qr(np.hstack([smooth.T, np.eye(2 * order, order)]))
    filters: NDArray[np.float64] = (q * np.sign(np.diag(r))).T
    return filters


class Multiwavelet(nn.Module):
    """`levels` of the transform of [B, length, ORDER · c], padded by repeating its start."""

    filters: Tensor

    def __init__(self, length: int, levels: int | None = None) -> None:
        super().__init__()
        self.length = length
        self.levels = levels or max(1, length.bit_length() - 4)
        self.padded = 2 ** max(self.levels, (length - 1).bit_length())
        self.lengths = [self.padded >> level for level in range(1, self.levels + 1)]
        filters = torch.tensor(legendre_filters(), dtype=torch.get_default_dtype())
        self.register_buffer("filters", filters, persistent=False)

    def decompose(self, x: Tensor) -> list[tuple[Tensor, Tensor]]:
        """The smooth and the detail part at each level, from the finest."""
        whole, rest = divmod(self.padded, self.length)
        smooth = torch.cat([x] * whole + [x[:, :rest]], 1).to(self.filters.dtype)
        parts = []
        for length in self.lengths:
            pairs = smooth.unflatten(1, (length, 2))
            smooth, detail = _filtered(self.filters, pairs).unbind(2)
            parts.append((smooth, detail))
        return parts

    def reconstruct(self, coarsest: Tensor, parts: list[tuple[Tensor, Tensor]]) -> Tensor:
        """Go back up from `coarsest`. At each level, add to the smooth part and take the detail."""
        x = coarsest
        for added, detail in reversed(parts):
            x = _filtered(self.filters.T, torch.stack([x + added, detail], 2)).flatten(1, 2)
        return x[:, : self.length]


def _filtered(filters: Tensor, pairs: Tensor) -> Tensor:
    """The product over the 2 · ORDER coefficients of [B, L, 2, ORDER · c]."""
    with full_precision(pairs):
        coefficients: Tensor = pairs.flatten(2).unflatten(2, (2 * ORDER, -1))
        return (filters @ coefficients).view(pairs.shape)
