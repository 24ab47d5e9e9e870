"""A replayed step has the effect of an ordinary one: as a CUDA graph, and on a tape on the CPU."""

import copy

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from tsbias import models, ops
from tsbias.config import Config
from tsbias.config.model import MODELS, TRANSFORMERS, UNTRAINED
from tsbias.training.batches import Batch
from tsbias.training.graph import CudaRecorder, ReplayedStep, stepper
from tsbias.training.learner import Learner
from tsbias.training.predictor import Predictor, evaluating
from tsbias.training.randomness import seeded

STEPS, WARMUP = 11, 5
SETTINGS = [
    {"model": "informer", "regularizer": "wavebound", "precision": "fp16", "grad_clip": 1.0},
    {"model": "autoformer", "regularizer": "constant-flooding", "loss": "fredf"},
    {"model": "fedformer", "regularizer": "wavebound", "precision": "bf16"},
    {"model": "fedformer", "variant": "released", "regularizer": "ema", "loss": "amse"},
    *({"model": model} for model in MODELS if model not in (*TRANSFORMERS, *UNTRAINED)),
]
each_setting = pytest.mark.parametrize(
    "settings", SETTINGS, ids=lambda settings: "-".join(map(str, settings.values()))
)


class Tape(TorchDispatchMode):
    """Records operations as a CUDA graph does: on the same tensors, with the same host values."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        on_host = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*op.tags}
        if on_host or op is torch.ops.aten.lift_fresh.default:
            raise RuntimeError(f"{op} passes values between the host and the device")
        out = op(*args, **(kwargs or {}))
        self.calls.append((op, (args, kwargs or {}), out))
        return out

    @torch.no_grad()
    def replay(self):
        fresh = {}
        for op, arguments, out in self.calls:
            args, kwargs = tree_map_only(torch.Tensor, lambda x: fresh.get(id(x), x), arguments)
            results = tree_leaves(op(*args, **kwargs))
            fresh.update(zip(map(id, tree_leaves(out)), results, strict=True))


class TapeRecorder:
    def __init__(self, learner):
        self.learner, self.captures = learner, 0

    def rehearse(self, work):
        work()

    def capture(self, work):
        """A capture takes no step, so the one taken here is undone."""
        live = [x for group in self.learner.state().values() for x in group.values()]
        saved, stream = copy.deepcopy(live), torch.get_rng_state()
        try:
            # A tensor that is made without naming its device would be on the host beside a GPU.
            with torch.device("meta"), Tape() as tape:
                work()
        finally:
            torch._foreach_copy_(live, saved)
            torch.set_rng_state(stream)
        self.captures += 1
        return tape.replay


class Training:
    def __init__(self, settings, device):
        torch.manual_seed(0)
        sizes = {"seq_len": 12, "pred_len": 6, "d_model": 8, "d_ff": 8, "n_heads": 2}
        config = Config(**sizes, **settings)
        network = models.from_config(config, channels=2, marks=1)
        predictor = Predictor(network, config, [1], takes_marks=True).to(device)
        precision = settings.get("precision", "fp32")
        if precision == "bf16" and device == "cuda" and not ops.native_bf16(device):
            pytest.skip("this GPU has no bf16")
        self.learner = Learner(predictor, config, warmup_steps=WARMUP, precision=precision)
        self.windows = torch.randn(40, 18, 3, device=device)
        self.order = torch.randint(40, (STEPS, 4), device=device)
        self.notices = []

    def batch_at(self, starts):
        past, future = self.windows.index_select(0, starts).split(12, 1)
        return Batch((past[..., :2], past[..., 2:], future[..., 2:]), future[..., 1:2], None)

    def plain_step(self, starts):
        self.learner.step(self.batch_at(starts))

    def replayed(self, recorder):
        return ReplayedStep(self.learner, self.batch_at, self.notices.append, recorder)

    def run(self, step):
        """Between steps it does what the trainer does: sets the rate, probes, takes the means."""
        learner, means = self.learner, []
        with seeded(1, learner.device):
            for index, starts in enumerate(self.order):
                learner.adam.lr.fill_(1e-3 / (1 + index))
                step(starts)
                with evaluating(learner.scored):
                    learner.scored(*self.batch_at(starts).inputs)
                means.append(learner.take_means(0)[:3])
        return learner.state(), means, learner.bound and learner.bound.steps


def plainly(settings, device):
    training = Training(settings, device)
    return training.run(training.plain_step)


def assert_same(actual, expected, **tolerances):
    torch.testing.assert_close(actual, expected, **(tolerances or {"rtol": 0, "atol": 0}))


@each_setting
def test_a_tape_of_the_step_trains_the_same_weights(settings):
    with ops.use_backend("torch"):  # a kernel would be missing from the tape
        training = Training(settings, "cpu")
        recorder = TapeRecorder(training.learner)
        actual = training.run(training.replayed(recorder))
        assert training.notices == []
        assert recorder.captures == (1 if training.learner.bound is None else 2)
        assert_same(actual, plainly(settings, "cpu"))


@each_setting
def test_a_step_on_the_kernels_passes_no_values_through_the_host(settings):
    training = Training(settings, "cpu")
    with ops.use_backend("native"):
        for starts in training.order[: WARMUP + 1]:
            with torch.device("meta"), Tape() as tape:
                training.plain_step(starts)
    assert tape.calls
    assert not any(x.is_meta for x in tree_leaves(tape.calls) if torch.is_tensor(x))


def with_a_host_read(training):
    """At the very end of the step, so that a capture fails only after all its bookkeeping."""
    step = training.learner.step

    def step_and_read(batch):
        step(batch)
        training.learner.totals.sum().item()

    training.learner.step = step_and_read
    return training


def test_a_failed_capture_gives_one_notice_and_the_same_weights():
    training = with_a_host_read(Training(SETTINGS[2], "cpu"))
    actual = training.run(training.replayed(TapeRecorder(training.learner)))
    (notice,) = training.notices
    assert "cannot be replayed as a CUDA graph" in notice and "local_scalar" in notice
    assert_same(actual, plainly(SETTINGS[2], "cpu"))


def assert_alike(actual, expected):
    """Not the weights: cuBLAS may add in another order, and Adam magnifies a gradient's noise."""
    assert_same(actual[1:], expected[1:], rtol=5e-3, atol=0)


@each_setting
def test_a_cuda_graph_of_the_step_trains_alike(settings, gpu):
    training = Training(settings, gpu)
    step = stepper(training.learner, training.batch_at, training.notices.append)
    actual = training.run(step)
    assert training.notices == [] and step._replay is not None
    assert_alike(actual, plainly(settings, gpu))


def test_training_goes_on_after_a_failed_cuda_capture(gpu):
    training = with_a_host_read(Training(SETTINGS[0], gpu))
    actual = training.run(training.replayed(CudaRecorder(training.learner.device)))
    assert len(training.notices) == 1
    assert_alike(actual, plainly(SETTINGS[0], gpu))
