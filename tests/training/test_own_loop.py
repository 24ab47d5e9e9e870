"""`WaveBound` and `SpectrumLogger` in loops that are not ours."""

import pytest
import torch

import tsbias
from tests.training.helpers import Linear
from tsbias.runs import RunReader

WINDOWS = torch.sin(torch.arange(200.0) / 2).unfold(0, 36, 1)[..., None]
X, Y = WINDOWS[:, :24], WINDOWS[:, 24:]


def assert_learnt(folder):
    run = RunReader.whole(folder)
    assert run.status.state == "finished"
    assert run.probes[-1].mse < run.probes[0].mse / 4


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
    assert_learnt(tmp_path)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_under_lightning(tmp_path):
    lightning = pytest.importorskip("pytorch_lightning")

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = Linear(1, 24, 12)
            self.bound = tsbias.WaveBound(self.model, warmup_steps=20)

        def training_step(self, batch, index):
            return self.bound.loss(batch[0], target=batch[1])

        def on_train_batch_end(self, *_):
            self.bound.update()

        def validation_step(self, batch, index):
            log.probe(self.global_step, self.bound.averaged(batch[0]), batch[1])

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    torch.manual_seed(0)
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(X, Y), batch_size=32)
    trainer = lightning.Trainer(
        max_epochs=6, accelerator="cpu", logger=False, default_root_dir=tmp_path,
        enable_progress_bar=False,
    )  # fmt: skip
    with tsbias.SpectrumLogger(tmp_path / "run") as log:
        trainer.fit(Module(), loader, loader)
    assert_learnt(tmp_path / "run")
    restored = Module.load_from_checkpoint(next((tmp_path / "checkpoints").iterdir()))
    assert restored.bound.steps == trainer.global_step == 36
