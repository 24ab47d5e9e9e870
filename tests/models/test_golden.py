import re

import pytest
import torch

from tests.ops.helpers import golden, relative_error
from tsbias import models
from tsbias.models.informer import ProbSparse

# From the authors' names to ours, in order.
RENAMES = [
    (r"^(enc|dec)_embedding", r"\1oder_embedding"),
    (r"value_embedding\.tokenConv", "values"),
    (r"temporal_embedding\.embed", "marks"),
    (r"^(encoder|decoder)\.norm(\.layernorm)?", r"\1_norm"),
    (r"^decoder\.projection", "projection"),
    (r"(query|key|value|out)_projection", r"\1"),
    (r"(\d)\.projection", r"\1.trend_projection"),
    (r"(attn_|conv_)?layers\.", ""),
    (r"conv1", "feed_forward.widen"),
    (r"conv2", "feed_forward.narrow"),
    (r"downConv", "convolution"),
    (r"inner_correlation\.weights1", "weight"),
]


def our_name(name, model):
    if model == "informer":  # distilling sits between the layers
        name = name.replace("attn_layers.1", "attn_layers.2")
        name = name.replace("conv_layers.0", "conv_layers.1")
    for pattern, replacement in RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


def ours(values, prefix, model):
    """The tensors under `prefix`, with our names and layouts."""
    tensors = {}
    for key, tensor in values.items():
        if key.startswith(prefix):
            if "weights1" in key:
                tensor = tensor.permute(3, 0, 1, 2, 4)
            elif re.search(r"conv[12]\.weight", key):
                tensor = tensor[..., 0]
            tensors[our_name(key.removeprefix(prefix), model)] = tensor
    return tensors


@pytest.mark.parametrize(
    ("name", "variant"),
    [
        ("informer", "paper"),
        ("informer", "released"),
        ("autoformer", "paper"),
        ("autoformer", "released"),
        ("fedformer", "paper"),
        ("fedformer", "released"),
    ],
)
def test_output_and_gradients_match(name, variant, backend):
    values = golden(f"model_{name}_{'released' if name == 'autoformer' else variant}")
    model = models.build(
        name, variant=variant, channels=3, marks=4, seq_len=48, pred_len=32, d_model=16, d_ff=24,
        moving_avg=8 if name == "fedformer" else 9, modes=10,
    ).eval()  # fmt: skip
    state = ours(values, "state/", name)
    if name == "autoformer":  # its query bias cannot change the output, so we keep none
        state = {key: tensor for key, tensor in state.items() if not key.endswith("query.bias")}
    for kind in ("modes", "q_modes", "kv_modes"):
        state |= {f"{k}.{kind}.bins": v for k, v in ours(values, f"{kind}/", name).items()}
    sparse = [key for key, module in model.named_modules() if isinstance(module, ProbSparse)]
    state |= {f"{key}.sample": values[f"sample/{index}"] for index, key in enumerate(sparse)}
    model.load_state_dict(state)

    x = values["x"].requires_grad_()
    out = model(x, values["x_marks"], values["y_marks"])
    out.backward(values["grad_out"])

    assert relative_error(out, values["out"]) < 1e-4
    assert relative_error(x.grad, values["grad_x"]) < 1e-4
    expected = ours(values, "grad/", name)
    for in_encoder in (True, False):
        part = [
            pair for pair in model.named_parameters() if pair[0].startswith("enc") == in_encoder
        ]
        actual = torch.cat([parameter.grad.flatten() for _, parameter in part])
        assert (
            relative_error(actual, torch.cat([expected[key].flatten() for key, _ in part])) < 1e-4
        )
