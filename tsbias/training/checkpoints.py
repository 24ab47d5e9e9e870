"""Checkpoints: groups of tensors and a small JSON record, in one checksummed safetensors file."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from tsbias.errors import InputError
from tsbias.runs.folder import replacing
from tsbias.runs.records import to_json

Groups = dict[str, dict[str, Tensor]]


def refuse_unsavable(model: str, state: Mapping[str, object]) -> None:
    """A checkpoint holds dense tensors and nothing else, so that opening one runs no code."""
    for name, value in state.items():
        if not isinstance(value, Tensor):
            problem = f"a {type(value).__name__}; have get_extra_state return a tensor"
        elif value.layout != torch.strided:
            problem = "a sparse tensor; make it dense, or register it with persistent=False"
        else:
            continue
        raise InputError(f"{model} cannot be saved, since its {name} is {problem}")


def save_checkpoint(path: Path, groups: Groups, record: Mapping[str, object]) -> None:
    # Copies, since safetensors refuses tensors that share memory, as tied weights do.
    tensors = {
        f"{group}/{name}": tensor.detach().to("cpu", copy=True).contiguous()
        for group, members in groups.items()
        for name, tensor in members.items()
    }
    # One key, since several are stored in no fixed order, and like runs should give like files.
    header = to_json({"crc32": _checksum(tensors, record), "record": record}).decode()
    content = safetensors.torch.save(tensors, {"tsbias": header})
    with replacing(path) as file:
        file.write(content)


def load_checkpoint(path: Path) -> tuple[Groups, dict[str, Any]]:
    """The tensors, on the CPU whatever device saved them, and the record."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            header = json.loads(file.metadata()["tsbias"])
        if header["crc32"] != _checksum(tensors, header["record"]):
            raise ValueError("its checksum does not match")
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"the checkpoint {path} is damaged: {error}") from error
    groups: Groups = {"model": {}}
    for key, tensor in tensors.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor
    return groups, header["record"]


@contextmanager
def restoring(path: Path) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, KeyError) as error:
        raise InputError(f"the checkpoint {path} does not fit the model: {error}") from error


def _checksum(tensors: Mapping[str, Tensor], record: Mapping[str, object]) -> str:
    crc = zlib.crc32(to_json(record))
    for name in sorted(tensors):
        crc = zlib.crc32(name.encode(), crc)
        crc = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, crc)
    return f"{crc:08x}"
