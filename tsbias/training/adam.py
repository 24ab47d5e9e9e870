"""Adam as one fused call, with clipping, loss scaling and a guard against non-finite updates.

`torch.optim` is not used: making one of its optimisers imports the compiler, which takes a second.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_FP16_SCALE = 2.0**14
_GROWTH = 2.0 ** (1 / 1000)  # the loss scale doubles over a thousand good steps


class Adam:
    """All its state is on the device, and `minimize` reads nothing back."""

    def __init__(self, parameters: Iterable[nn.Parameter], *, clip: float, scaled: bool) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.clip = clip
        self.scaled = scaled
        device = self.parameters[0].device
        self.lr = torch.zeros((), device=device)
        self.scale = torch.tensor(_FP16_SCALE if scaled else 1.0, device=device)
        self.count = torch.zeros((), device=device)
        self.means = [torch.zeros_like(_real(parameter)) for parameter in self.parameters]
        self.squares = [torch.zeros_like(mean) for mean in self.means]

    def minimize(self, loss: Tensor) -> Tensor:
        """Update the parameters, unless the loss or a gradient is not finite.

        Returns whether training has diverged. An overflow that a smaller loss scale may cure is
        only a skipped step.
        """
        for parameter in self.parameters:
            parameter.grad = None
        (loss * self.scale if self.scaled else loss).backward()
        with torch.no_grad():
            used = [
                (_real(parameter), _real(parameter.grad), mean, square)
                for parameter, mean, square in zip(
                    self.parameters, self.means, self.squares, strict=True
                )
                if parameter.grad is not None
            ]
            weights, gradients, means, squares = map(list, zip(*used, strict=True))
            norm = nn.utils.get_total_norm(gradients) / self.scale
            finite = loss.isfinite()
            skip = ~(finite & norm.isfinite())
            divisor = self.scale * (norm / self.clip).clamp(min=1) if self.clip else self.scale
            self.count += ~skip
            torch._fused_adam_(
                weights, gradients, means, squares, [], [self.count] * len(weights),
                lr=self.lr, beta1=0.9, beta2=0.999, weight_decay=0.0, eps=1e-8,
                amsgrad=False, maximize=False, found_inf=skip.float(),
                grad_scale=divisor if self.scaled or self.clip else None,
            )  # fmt: skip
            diverged = ~finite | (skip & (self.scale <= 1))
            if self.scaled:
                self.scale *= torch.where(skip, 0.5, _GROWTH)
            return diverged

    def state_dict(self) -> dict[str, Tensor]:
        """The live tensors: copying into them restores a saved state."""
        return {
            "count": self.count,
            "scale": self.scale,
            **{f"mean.{index}": mean for index, mean in enumerate(self.means)},
            **{f"square.{index}": square for index, square in enumerate(self.squares)},
        }


def _real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor
