"""Argument checks. Kernels trust their arguments, so every public op passes through here."""

import numbers
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from tsbias.ops.native import LIBRARY
from tsbias.ops.native.loader import is_tracing
from tsbias.ops.precision import autocasting

Indices = Tensor | Sequence[int]

_FLOATS = (torch.float32, torch.bfloat16, torch.float16, torch.float64)
_INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)


def check_floats(**tensors: Tensor) -> None:
    """All are floating-point tensors on one device, and of one type unless autocast mixed them."""
    first_name, first = next(iter(tensors.items()))
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} must be a tensor, got {type(tensor).__name__}")
        if tensor.dtype not in _FLOATS:
            expected = "float32, bfloat16, float16 or float64"
            raise TypeError(f"{name} must be {expected}, got {tensor.dtype}")
        if tensor.layout != torch.strided:
            raise TypeError(f"{name} must be a dense tensor, got {tensor.layout}")
        if tensor.device != first.device:
            raise ValueError(
                f"{name} must be on {first.device} like {first_name}, got {tensor.device}"
            )
        if tensor.dtype != first.dtype and (
            torch.float64 in (tensor.dtype, first.dtype) or not autocasting(first)
        ):
            raise TypeError(f"{name} must be {first.dtype} like {first_name}, got {tensor.dtype}")


def check_shape(name: str, tensor: Tensor, *expected: int | str) -> None:
    """A number must match. A letter stands for any size but 0; B, the batch, may be 0 too."""
    if tensor.dim() == len(expected):
        for size, wanted in zip(tensor.shape, expected, strict=True):
            if (size == 0 and wanted != "B") if isinstance(wanted, str) else size != wanted:
                break
        else:
            return
    layout = ", ".join(map(str, expected))
    raise ValueError(f"{name} must have shape [{layout}], got {list(tensor.shape)}")


def check_attention(q: Tensor, k: Tensor, v: Tensor) -> None:
    check_floats(q=q, k=k, v=v)
    check_shape("q", q, "B", "Lq", "H", "E")
    check_shape("k", k, q.shape[0], "Lk", *q.shape[2:])
    check_shape("v", v, *k.shape)


def check_count(name: str, value: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int | numbers.Integral):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if not 1 <= value < 2**31:
        raise ValueError(f"{name} must be from 1 to 2**31 - 1, got {value}")


def check_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, got {value!r}")


def checked_indices(
    name: str, indices: Indices, shape: Sequence[int | str], limit: int, device: torch.device,
    *, distinct: bool = False,
) -> Tensor:  # fmt: skip
    """`indices` as int64 on `device`, once each is known to be from 0 to `limit` - 1."""
    table = torch.as_tensor(indices)
    check_shape(name, table, *shape)
    if table.dtype not in _INTEGERS:
        raise TypeError(f"{name} must hold integers, got {table.dtype}")
    if table.device != device and table.device.type != "cpu":
        raise ValueError(f"{name} must be on {device} or the CPU, got {table.device}")
    # A trace must load without tsbias.
    check = _check_range if is_tracing() else torch.ops.tsbias.check_range
    checked: Tensor = check(table, name, limit, distinct)
    return checked.to(device)


# Reading a GPU tensor stalls the stream, so each is read only the first time that it is seen.
_passed = WeakTensorKeyDictionary()


def _check_range(table: Tensor, name: str, limit: int, distinct: bool) -> Tensor:
    checked = table.to(torch.int64, memory_format=torch.contiguous_format, copy=True)
    remember = table.is_cuda and not table.is_inference()
    if remember and (table._version, limit, distinct) in _passed.get(table, ()):
        return checked
    for value in map(int, checked.aminmax()):
        if not 0 <= value < limit:
            raise ValueError(f"{name} must be from 0 to {limit - 1}, got {value}")
    if distinct and len(checked.unique()) < len(checked):
        raise ValueError(f"{name} must be distinct, got {checked.tolist()}")
    if remember:
        earlier = {key for key in _passed.get(table, ()) if key[0] == table._version}
        _passed[table] = {*earlier, (table._version, limit, distinct)}
    return checked


# As an operator, the check also runs inside a compiled graph.
LIBRARY.define("check_range(Tensor table, str name, SymInt limit, bool distinct) -> Tensor")
LIBRARY.impl("check_range", _check_range, "CompositeExplicitAutograd")
torch.library.register_fake(
    "tsbias::check_range",
    lambda table, *_: table.new_empty(table.shape, dtype=torch.int64),
    lib=LIBRARY,
)
