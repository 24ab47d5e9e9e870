"""The kinds of layer that have a fused op: how each is recognised, and what it is tried on."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import nn

from tsbias.integrations import forms

Form = Callable[..., Any]
Shapes = Sequence[Sequence[int]]


@dataclass(frozen=True)
class Kind:
    op: str
    inputs: int
    recognises: Callable[[nn.Module], bool]
    forms: tuple[Form, ...]
    # Input shapes for the first trial; a layer has to take one of them.
    examples: Callable[[Any], list[Shapes]]
    # The deviation of trial inputs. A saturated softmax or tanh would hide differences.
    deviation: Callable[[Shapes], float] = lambda shapes: 1.0


def _each(form: Form, **choices: Sequence[object]) -> tuple[Form, ...]:
    """`form` with every combination of choices, the commonest first."""
    combinations = itertools.product(*choices.values())
    return tuple(partial(form, **dict(zip(choices, row, strict=True))) for row in combinations)


def _named(layer: nn.Module, pattern: str) -> bool:
    names = (parent.__name__.replace("_", "") for parent in type(layer).__mro__)
    return any(re.search(pattern, name, re.IGNORECASE) for name in names)


def _has(layer: nn.Module, *names: str) -> bool:
    return all(hasattr(layer, name) for name in names)


def _is_probsparse(layer: nn.Module) -> bool:
    return _has(layer, "factor", "mask_flag") and (_has(layer, "_prob_QK") or _named(layer, "prob"))


def _is_auto_correlation(layer: nn.Module) -> bool:
    by_method = _has(layer, "time_delay_agg_training")
    return _has(layer, "factor") and (by_method or _named(layer, "autocorr"))


def _is_decomposition(layer: nn.Module) -> bool:
    fixed = next(layer.parameters(), None) is None
    return _named(layer, "decomp|movingav") and fixed and forms.window_of(layer) > 0


def _attention_examples(layer: Any) -> list[Shapes]:
    return [[(2, 48, 3, 4)] * 3]


def _fourier_shape(layer: Any, modes: Sequence[int]) -> tuple[int, ...]:
    return 2, 2 * int(max(modes)) + 2, *layer.weights1.shape[:2]


def _frequency_examples(layer: Any) -> list[Shapes]:
    keys = _fourier_shape(layer, layer.index_kv)
    return [[_fourier_shape(layer, layer.index_q), keys, keys]]


_BOTH = (True, False)
_FOURIER_LAYOUTS = ("BHEL", "BLHE")

KINDS = (
    Kind(
        op="probsparse_attention",
        inputs=3,
        recognises=_is_probsparse,
        forms=_each(
            forms.probsparse, draws_on_cpu=_BOTH, fill=("sum", "mean"), layout=("BHLE", "BLHE")
        ),
        examples=_attention_examples,
    ),
    Kind(
        op="auto_correlation",
        inputs=3,
        recognises=_is_auto_correlation,
        forms=_each(forms.auto_correlation, even_lags=_BOTH, shared_lags=_BOTH),
        examples=_attention_examples,
        deviation=lambda shapes: (math.prod(shapes[0][2:]) / shapes[0][1]) ** 0.25,
    ),
    Kind(
        op="fourier_block",
        inputs=3,
        recognises=lambda layer: _has(layer, "index", "weights1"),
        forms=_each(forms.fourier_block, layout=_FOURIER_LAYOUTS, packs_modes=_BOTH),
        examples=lambda layer: [[_fourier_shape(layer, layer.index)] * 3],
    ),
    Kind(
        op="frequency_attention",
        inputs=3,
        recognises=lambda layer: _has(layer, "index_q", "index_kv", "weights1"),
        forms=_each(
            forms.frequency_attention,
            divides=_BOTH,
            layout=_FOURIER_LAYOUTS,
            reads_values=(False, True),
            tanh=("complex_tanh", "tanh"),
        ),
        examples=_frequency_examples,
        # Scores near 0.3 stay clear of the complex tanh's poles, where rounding decides.
        deviation=lambda shapes: 0.55 * (shapes[0][1] * shapes[1][1] * shapes[0][3]) ** -0.25,
    ),
    Kind(
        op="series_decomposition",
        inputs=1,
        recognises=_is_decomposition,
        forms=_each(
            forms.decomposition,
            time_last=(False, True),
            returns=("seasonal, trend", "trend", "trend, seasonal"),
        ),
        examples=lambda layer: [[(2, 48, 5)], [(2, 48)]],
    ),
)


def kind_of(layer: nn.Module) -> Kind | None:
    return next((kind for kind in KINDS if kind.recognises(layer)), None)


def looks_related(layer: nn.Module) -> bool:
    """Whether its name would lead a user to expect a swap."""
    return _named(layer, "prob(sparse|att)|autocorr|fourier|wavelet|decomp|movingav")
