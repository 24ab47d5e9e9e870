"""Whether bf16 changes what a run finds by more than its seed does.

python -m benchmarks.precision [SEED...]
"""

import statistics
import sys
import tempfile

import tsbias
from benchmarks.speed.cases import MODELS

SEEDS = tuple(map(int, sys.argv[1:])) or (0, 1, 2)
STEPS = 500


def findings(data: str, model: str, precision: str, seed: int) -> dict[str, float]:
    """The test MSE, and the energy ratios of the two strongest tones."""
    with tempfile.TemporaryDirectory() as folder:
        run = tsbias.fit(
            data, model=model, precision=precision, seed=seed, max_steps=STEPS,
            probes_per_epoch=0, out=folder, quiet=True,
        )  # fmt: skip
        ratios = {f"ratio at {peak.label}": peak.energy_ratio for peak in run.diagnosis.peaks[:2]}
        return {"MSE": run.scores["model"].mse, **ratios}


def _spread(values: list[float]) -> str:
    return f"{statistics.mean(values):.4g} ({min(values):.4g} to {max(values):.4g})"


if __name__ == "__main__":
    print("| Data | Model | Figure | fp32 | bf16 | Shift ÷ fp32's range |\n" + "|---" * 6 + "|")
    for data in ("etth1", "epf"):
        for model in MODELS:
            runs = [[findings(data, model, p, seed) for seed in SEEDS] for p in ("fp32", "bf16")]
            for name in runs[0][0]:
                full, mixed = ([run[name] for run in side] for side in runs)
                shift = abs(statistics.mean(mixed) - statistics.mean(full)) / (
                    max(full) - min(full)
                )
                cells = (data, model, name, _spread(full), _spread(mixed), f"{shift:.2f}")
                print("| " + " | ".join(cells) + " |", flush=True)
