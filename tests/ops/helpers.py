from pathlib import Path

import numpy as np
import torch


def golden(name):
    with np.load(Path(__file__).parents[1] / "golden" / f"{name}.npz") as file:
        return {key: torch.from_numpy(file[key]) for key in file.files}


def relative_error(actual, expected):
    assert actual.shape == expected.shape
    actual, expected = actual.detach().cpu().double(), expected.detach().cpu().double()
    return float((actual - expected).norm() / expected.norm().clamp_min(1e-30))


# Kernels compute in float32, so a half type costs only its one rounding of the result.
TOLERANCES = {torch.float32: 2e-5, torch.bfloat16: 4e-3, torch.float16: 5e-4}


def assert_close(actual, expected, tolerance):
    """Compare dicts of tensors by relative error. What is truly zero may be off by a rounding."""
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        wanted = wanted.detach().cpu().double()
        assert actual[name].shape == wanted.shape, name
        error = (actual[name].detach().cpu().double() - wanted).norm()
        assert error <= tolerance * wanted.norm() + 2e-6 * wanted.numel() ** 0.5, name
