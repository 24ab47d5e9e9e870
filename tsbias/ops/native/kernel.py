"""Registers a C++ function as a torch operator, with its fake-tensor rule and its autograd."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from tsbias.ops.native.loader import binary_for

New = Callable[[Sequence[int], torch.dtype], Tensor]

LIBRARY = torch.library.Library("tsbias", "DEF")

_PLAIN = (Tensor, torch.nn.Parameter)


class Kernel:
    """The operator `torch.ops.tsbias.<name>`, where `name` is that of `outputs`.

    `outputs(new, *arguments)` allocates the results with `new`, and so is the fake-tensor rule
    too. The C++ function of the same name takes the arguments, then the results to fill.
    """

    def __init__(self, schema: str, outputs: Callable[..., Any]) -> None:
        self.name = outputs.__name__
        self._outputs = outputs
        self._eager: Callable[..., Any] = self._run
        LIBRARY.define(self.name + schema)
        LIBRARY.impl(self.name, self._run, "CompositeExplicitAutograd")
        self.op = getattr(torch.ops.tsbias, self.name).default
        torch.library.register_fake(self.op, self._fake, lib=LIBRARY)

    def __call__(self, *arguments: Any) -> Any:
        # The dispatcher costs as much as a small kernel, so only tracing goes through it.
        if torch.compiler.is_compiling() or type(arguments[0]) not in _PLAIN:
            return self.op(*arguments)
        return self._eager(*arguments)

    def differentiate(self, save: Callable[..., None], backward: Callable[..., Any]) -> None:
        """Give the kernel a gradient; the two functions are those of an autograd.Function."""

        def forward(ctx: Any, *arguments: Any) -> Any:
            output = self._run(*arguments)
            save(ctx, arguments, output)
            return output

        torch.library.register_autograd(self.op, backward, setup_context=save, lib=LIBRARY)
        methods = {
            "forward": staticmethod(forward),
            "backward": staticmethod(once_differentiable(backward)),
        }
        function: Any = type(self.name, (torch.autograd.Function,), methods)
        self._eager = function.apply

    def _run(self, *arguments: Any) -> Any:
        first: Tensor = arguments[0]
        binary = binary_for(first.device.type)
        if binary.module is None:
            raise RuntimeError(f"tsbias::{self.name} has no kernel: {binary.problem}")
        empty = binary.module.empty
        results = self._outputs(lambda shape, dtype: empty(first, shape, dtype), *arguments)
        to_fill = results if isinstance(results, tuple) else (results,)
        getattr(binary.module, self.name)(*arguments, *to_fill)
        return results

    def _fake(self, *arguments: Any) -> Any:
        first: Tensor = arguments[0]
        return self._outputs(lambda shape, dtype: first.new_empty(shape, dtype=dtype), *arguments)


def kernel(schema: str) -> Callable[[Callable[..., Any]], Kernel]:
    """Decorate the function that allocates a kernel's results; see `Kernel`."""
    return lambda outputs: Kernel(schema, outputs)


def like(new: New, tensor: Tensor) -> Tensor:
    return new(tensor.shape, tensor.dtype)


def nothing(new: New) -> Tensor:
    """A result that is not wanted. The kernel sees that it is empty, and skips it."""
    return new((0,), torch.float32)
