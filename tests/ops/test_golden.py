import pytest

from tests.ops.helpers import golden, relative_error
from tsbias import ops


def weighted_attention(activation):
    return lambda g: ops.frequency_attention(
        *(g[name] for name in ("q", "k", "k", "q_modes", "kv_modes")),
        activation=activation,
        weight=g["weight"],
        score_scale=float(g["score_scale"]),
        out_scale=float(g["out_scale"]),
    )


def qkv(g):
    return g["q"], g["k"], g["v"]


CALLS = {
    "probsparse": lambda g: ops.probsparse_attention(
        *qkv(g), factor=int(g["factor"]), sample=g["sample"]
    ),
    "probsparse_causal": lambda g: ops.probsparse_attention(
        *qkv(g), factor=int(g["factor"]), sample=g["sample"], causal=True, fill="sum"
    ),
    "auto_correlation": lambda g: ops.auto_correlation(*qkv(g), factor=int(g["factor"])),
    "auto_correlation_shared": lambda g: ops.auto_correlation(
        *qkv(g), factor=int(g["factor"]), shared_lags=True
    ),
    "fourier_block": lambda g: ops.fourier_block(
        g["x"], g["weight"], g["modes"], out_modes=g["out_modes"]
    ),
    "frequency_attention": lambda g: ops.frequency_attention(*qkv(g), g["q_modes"], g["kv_modes"]),
    "frequency_attention_complex_tanh": weighted_attention("complex_tanh"),
    "frequency_attention_softmax": weighted_attention("softmax"),
    "series_decomposition": lambda g: ops.series_decomposition(g["x"], int(g["window"]))[1],
    "wavebound": lambda g: ops.wavebound_loss(
        g["pred"], g["ema_pred"], g["target"], float(g["epsilon"])
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_output_and_gradients_match(name, backend):
    values = golden(name)
    inputs = [key[5:] for key in values if key.startswith("grad_") and key != "grad_out"]
    for key in inputs:
        values[key].requires_grad_()
    out = CALLS[name](values)
    out.backward(values["grad_out"])
    assert relative_error(out, values["out"]) < 1e-4
    for key in inputs:
        assert relative_error(values[key].grad, values[f"grad_{key}"]) < 1e-4, key
