"""Each copy of a layer keeps its own behaviour, whether it is swapped or left."""

import math
from functools import partial

import pytest
import torch
from torch import nn

from tests.integrations import layers
from tests.integrations.helpers import assert_alike, attention_inputs, pair

# A swapped layer warns when it runs its own code, so without a warning the fused op ran.
pytestmark = pytest.mark.filterwarnings("error")

Prob, Auto = layers.ProbAttention, layers.AutoCorrelation
Block, Cross = layers.FourierBlock, layers.FourierCrossAttention
EQUAL, UNEQUAL = [(22, 22), (25, 25)], [(22, 30), (25, 14)]

ATTENTIONS = {
    "probsparse": (Prob, UNEQUAL),
    "causal": (partial(Prob, mask_flag=True), EQUAL),
    "transposed back": (partial(Prob, mask_flag=True, transposes_back=True), EQUAL),
    "running mean": (partial(Prob, mask_flag=True, running_mean=True), EQUAL),
    "own scale": (partial(Prob, scale=3.0), UNEQUAL),
    "auto-correlation": (Auto, [*UNEQUAL, (22, 9), (25, 30)]),
    "odd lengths kept": (partial(Auto, keeps_odd_length=True), EQUAL),
    "lags never shared": (partial(Auto, shares_in_training=False), EQUAL),
    "fourier": (Block, EQUAL),
    "two tensors, modes skipped": (partial(Block, two_tensors=True, skips=True), [(15, 15)]),
    "own bins": (partial(Block, own_bins=True, time_first=True), EQUAL),
    "complex tanh": (Cross, UNEQUAL),
    "tanh of each part": (partial(Cross, two_tensors=True), UNEQUAL),
    "softmax": (partial(Cross, "softmax"), UNEQUAL),
    "mended": (partial(Cross, uses_v=True, time_first=True, divides=False), UNEQUAL[:1]),
}


@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention_is_swapped_with_its_quirks(name, backend):
    build, lengths = ATTENTIONS[name]
    original, fused, report = pair(build())
    assert len(report) == 1 and not report.left
    for training in (True, False):
        for queries, keys in lengths:
            inputs = attention_inputs(queries, keys)
            assert_alike(original.train(training), fused.train(training), inputs, None)


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (layers.series_decomp(25), (3, 20, 7)),
        (layers.series_decomp(24), (3, 31, 1)),
        (layers.series_decomp(trend_first=True), (1, 20, 7)),
        (layers.series_decomp(time_last=True), (3, 20)),
        (layers.series_decomp(time_last=True), (3, 7, 20)),
        (layers.moving_avg(5), (3, 20, 7)),
    ],
)
def test_decomposition_is_swapped_with_its_quirks(layer, shape):
    original, fused, report = pair(layer)
    assert report.replaced == {"": "series_decomposition"}
    assert_alike(original, fused, [torch.randn(shape)])


def test_windows_in_a_plain_list_are_found():
    original, fused, report = pair(layers.series_decomp_multi())
    assert list(report.replaced) == ["moving_avg.0", "moving_avg.1"] and not report.left
    assert_alike(original, fused, [torch.randn(3, 20, 7)])


def changed(base, change, **options):
    """A descendant of `base` whose output passes through `change(layer, output)`."""

    class Descendant(base):
        def forward(self, q, k, v, mask):
            return change(self, super().forward(q, k, v, mask)[0]), None

    return Descendant(**options)


def keep(layer, out):
    layer.last = out
    return out


def draw(layer, out):
    torch.rand(1)
    return out


class OneMoreLag(Auto):
    def count(self, length):
        return super().count(length) + 1


class FourierMixer(nn.Linear):
    pass


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (changed(Prob, lambda layer, out: layer.dropout(out)), "results differ"),
        (changed(Prob, lambda layer, out: out if layer.training else -out), "results differ"),
        (changed(Cross, lambda layer, out: 1.001 * out), "results differ"),
        (changed(Block, lambda layer, out: 2 * out - out.detach()), "gradients differ"),
        (changed(Auto, draw), "other random numbers"),
        (changed(Block, keep), "keeps a record"),
        (changed(Auto, lambda layer, out: out.missing), "raised AttributeError"),
        (OneMoreLag(), "results differ"),
        (Prob(output_attention=True), "attention maps"),
        (layers.series_decomp(4, extra_at_end=True), "results differ"),
        (layers.series_decomp(mode="reflect"), "results differ"),
        (FourierMixer(2, 2), "no fused op is known to match FourierMixer"),
    ],
)
def test_a_layer_that_differs_is_left_and_the_user_is_told(layer, reason):
    layer_class, attributes = type(layer), set(vars(layer))
    with pytest.warns(UserWarning, match=reason):
        _, _, report = pair(layer)
    assert not report.replaced and reason in report.left[""]
    assert type(layer) is layer_class and set(vars(layer)) == attributes


class CappedLags(Auto):
    """The same as its parent at the first trial's length."""

    def count(self, length):
        return int(self.factor * math.log(min(length, 60)))


def test_a_difference_at_another_length_is_caught_at_the_call():
    original, fused, report = pair(CappedLags())
    assert report.replaced
    assert_alike(original, fused, attention_inputs(30, 30), None)
    with pytest.warns(UserWarning, match=r"CappedLags runs its own code on \[\[3, 96.*differ"):
        assert_alike(original, fused, attention_inputs(96, 96), None, tolerance=0)
    assert_alike(original, fused, attention_inputs(96, 96), None, tolerance=0)


@pytest.mark.parametrize(
    "keywords", [{"attn_mask": torch.eye(22).bool()}, {"attn_mask": None, "tau": 3.0}]
)
def test_a_mask_or_another_argument_goes_to_the_original(keywords):
    original, fused, _ = pair(Prob())
    with pytest.warns(UserWarning, match="mask or another argument"):
        assert_alike(original, fused, attention_inputs(), tolerance=0, **keywords)


def test_settings_changed_later_are_followed():
    original, fused, _ = pair(Prob())
    assert_alike(original, fused, attention_inputs(), None)
    for name, value in {"factor": 1, "transposes_back": True}.items():
        setattr(original, name, value)
        setattr(fused, name, value)
        assert_alike(original, fused, attention_inputs(), None)
    original.output_attention = fused.output_attention = True
    with pytest.warns(UserWarning, match="attention maps"):
        assert_alike(original, fused, attention_inputs(), None, tolerance=0)


def test_a_call_that_the_original_refuses_is_still_refused():
    _, fused, _ = pair(Block())
    with pytest.warns(UserWarning, match="IndexError"), pytest.raises(IndexError):
        fused(*attention_inputs(12, 12), None)


@pytest.mark.parametrize("build", [Auto, Block, partial(Prob, factor=20)])
def test_results_keep_their_type_under_autocast(build):
    original, fused, _ = pair(build())
    inputs = [x.bfloat16() for x in attention_inputs()]
    with torch.autocast("cpu", torch.bfloat16):
        assert_alike(original, fused, inputs, None, tolerance=0.03)


def test_a_long_odd_length_is_left_to_code_of_linear_memory():
    original, fused, _ = pair(Auto())
    with pytest.warns(UserWarning, match="runs its own code"):
        assert_alike(original, fused, attention_inputs(513, 513), None, tolerance=0)
