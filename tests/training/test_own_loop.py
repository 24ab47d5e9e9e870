"""`WaveBound` and `SpectrumLogger` in a loop that is not ours."""

import torch

import tsbias
from tests.training.helpers import Linear
from tsbias.runs import RunReader

WINDOWS = torch.sin(torch.arange(200.0) / 2).unfold(0, 36, 1)[..., None]
X, Y = WINDOWS[:, :24], WINDOWS[:, 24:]


def test_in_a_plain_loop(tmp_path):
    torch.manual_seed(0)
    model = Linear(1, 24, 12)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    bound = tsbias.WaveBound(model, warmup_steps=20)
    with tsbias.SpectrumLogger(tmp_path) as log:
        for step in range(40):
            log.probe(step, bound.averaged.eval()(X), Y)
            optimizer.zero_grad()
            loss = bound.loss(X, target=Y)
            loss.backward()
            optimizer.step()
            bound.update()
            log.loss(step + 1, loss)
    run = RunReader.whole(tmp_path)
    assert run.status.state == "finished"
    assert run.probes[-1].mse < run.probes[0].mse / 4
