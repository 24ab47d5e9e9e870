"""The settings that say how data is read or generated, and the data that has a name."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from tsbias.config.fields import SettingError, Settings, setting

Kind = Literal["generator", "benchmark", "file"]

MAX_ROWS = 50_000_000
FILE_SUFFIXES = (
    ".csv", ".tsv", ".txt", ".dat", ".gz", ".bz2", ".xz", ".zst", ".zip", ".parquet", ".pq",
    ".xlsx", ".xlsm", ".npy",
)  # fmt: skip
FRAME = "<frame>"  # the `data` of a run whose table came from Python


@dataclass(frozen=True)
class Benchmark:
    about: str
    path: str  # in the published collection
    sha256: str
    borders: tuple[int, int, int] | None = None  # the rows at which the three parts end
    lengths: tuple[int, int] | None = None  # input and horizon, where it has its own


GENERATORS = {
    "lpf": "Two tones, the low one twice as strong",
    "hpf": "Two tones, the high one twice as strong",
    "epf": "Two tones of equal strength",
}

_ETT_HOURS = (8640, 11520, 14400)
_ETT_QUARTERS = (34560, 46080, 57600)
BENCHMARKS = {
    "etth1": Benchmark(
        "Transformer station 1: 7 channels, hourly",
        "ETT-small/ETTh1.csv",
        "f18de3ad269cef59bb07b5438d79bb3042d3be49bdeecf01c1cd6d29695ee066",
        _ETT_HOURS,
    ),
    "etth2": Benchmark(
        "Transformer station 2: 7 channels, hourly",
        "ETT-small/ETTh2.csv",
        "a3dc2c597b9218c7ce1cd55eb77b283fd459a1d09d753063f944967dd6b9218b",
        _ETT_HOURS,
    ),
    "ettm1": Benchmark(
        "Transformer station 1: 7 channels, every 15 minutes",
        "ETT-small/ETTm1.csv",
        "6ce1759b1a18e3328421d5d75fadcb316c449fcd7cec32820c8dafda71986c9e",
        _ETT_QUARTERS,
    ),
    "ettm2": Benchmark(
        "Transformer station 2: 7 channels, every 15 minutes",
        "ETT-small/ETTm2.csv",
        "db973ca252c6410a30d0469b13d696cf919648d0f3fd588c60f03fdbdbadd1fd",
        _ETT_QUARTERS,
    ),
    "exchange": Benchmark(
        "Exchange rates: 8 channels, daily",
        "exchange_rate/exchange_rate.csv",
        "48b4d9d3d508f5104162e85b9a6042e3557fde11aa9f2944eba8c0d0efc89842",
    ),
    "weather": Benchmark(
        "Weather at Jena: 21 channels, every 10 minutes",
        "weather/weather.csv",
        "34ee981d07313e51da2a50bb600072c8ae4a69cb4b0651f4cb93a069d7a2ba63",
    ),
    "ili": Benchmark(
        "Influenza-like illness: 7 channels, weekly",
        "illness/national_illness.csv",
        "93601f64d2566dc796ca4305adad8b8560c2db1a1ff04543c3bd813a7263570a",
        lengths=(36, 24),
    ),
    "ecl": Benchmark(
        "Electricity use: 321 channels, hourly",
        "electricity/electricity.csv",
        "7e45845d54c5219bad0ae6bc1b5316cf8ff9cead5d33fa998a5a51c2e4a497ad",
    ),
    "traffic": Benchmark(
        "Road occupancy: 862 channels, hourly",
        "traffic/traffic.csv",
        "cb06463d56fa17d87f47027cd9389ceae82a69eddee51cdb61480e120dab0b16",
    ),
}

_FILE_SETTINGS = (
    "time_column", "series_column", "missing", "date_order", "decimal", "max_gap", "sheet",
    "time_zone", "encoding", "amounts",
)  # fmt: skip
_GENERATOR_SETTINGS = ("tones", "amplitudes", "points", "step", "noise", "noise_seed")
_KINDS_OF_SETTING: dict[str, tuple[Kind, ...]] = {
    **dict.fromkeys(("columns", "target"), ("file", "benchmark")),
    **dict.fromkeys(_FILE_SETTINGS, ("file",)),
    **dict.fromkeys(_GENERATOR_SETTINGS, ("generator",)),
}


def kind_of(data: str) -> Kind:
    """What `data` names. The disk is not asked: `ETTh1` is a benchmark, `ETTh1.csv` a file."""
    if data.lower() in GENERATORS:
        return "generator"
    return "benchmark" if data.lower() in BENCHMARKS else "file"


def data_defaults(data: str) -> dict[str, int]:
    """The model settings that `data` implies. The start token is half the input, as elsewhere."""
    benchmark = BENCHMARKS.get(data.lower())
    if benchmark is None or benchmark.lengths is None:
        return {}
    return dict(zip(("seq_len", "pred_len"), benchmark.lengths, strict=True))


@dataclass(frozen=True, kw_only=True)
class DataConfig(Settings):
    data: str = setting("epf", "A file, a generator or a benchmark.")
    columns: tuple[str, ...] = setting((), "Columns to read; every numeric one if not given.")
    target: tuple[str, ...] = setting((), "Columns to forecast; all if not given.")
    split: tuple[float, ...] = setting(
        (), "Shares of training, validation and test; 0.7,0.1,0.2 or a benchmark's own.", low=0
    )
    calendar: bool | None = setting(
        None, "Give the model the hour, weekday and date; on where the data has time stamps."
    )
    time_column: str | None = setting(
        None, "The time column, or none to take the rows as they come; found if not given."
    )
    series_column: tuple[str, ...] = setting(
        (), "In a long table, the columns that name a row's series, or none; found if not given."
    )
    missing: tuple[str, ...] = setting((), "Values that stand for no reading, such as -9999.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = setting(
        None, "The order of day, month and year in dates; found if not given."
    )
    time_zone: str | None = setting(
        None, "The zone whose clock the stamps follow, such as Europe/Paris; found if not given."
    )
    decimal: Literal["point", "comma"] | None = setting(
        None, "The decimal mark; found if not given."
    )
    amounts: bool | None = setting(
        None, "Rows are amounts, such as orders: those of a step add up, and a step with none is "
        "0. Otherwise they are readings, and a step with none is a hole.",
    )  # fmt: skip
    max_gap: int = setting(
        24, "The longest hole, in steps, that is filled; a longer one breaks the series.",
        low=0, high=MAX_ROWS,
    )  # fmt: skip
    sheet: str | None = setting(None, "The sheet of a workbook, where several hold a table.")
    encoding: str = setting("utf-8", "The encoding of a text file, such as cp1252 or utf-16.")
    tones: tuple[float, ...] = setting(
        (0.5, 2.0), "A generator's tones: the ω of each sin(ωx).", low=0
    )
    amplitudes: tuple[float, ...] = setting(
        (), "One amplitude per tone, in place of the generator's own.", low=0, high=1e12
    )
    points: int = setting(4000, "Points to generate.", low=16, high=MAX_ROWS)
    step: float = setting(1.0, "The step of x between generated points.", low=0)
    noise: float = setting(0.0, "Standard deviation of added Gaussian noise.", low=0, high=1e12)
    noise_seed: int = setting(0, "Seed of the added noise.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.data.strip():
            raise SettingError("data", "needs a file, a generator or a benchmark")
        if self.split:
            whole = any(math.isclose(sum(self.split), total) for total in (1, 100))
            if len(self.split) != 3 or not whole or 0 in self.split:
                raise SettingError("split", "needs three shares above 0 that add up to 1 or 100")
        self._check_tones()

    def _check_tones(self) -> None:
        if self.step == 0:
            raise SettingError("step", "must be above 0")
        if not self.tones or 0 in self.tones or len(set(self.tones)) < len(self.tones):
            raise SettingError("tones", "needs one or more different tones above 0")
        if max(self.tones) * self.step >= math.pi:
            limit = f"at step {self.step:g} a tone must be under π/step = {math.pi / self.step:.4g}"
            raise SettingError("tones", f"has {max(self.tones):g}, which aliases: {limit}")
        if self.amplitudes and (len(self.amplitudes) != len(self.tones) or 0 in self.amplitudes):
            problem = f"needs one value above 0 for each of the {len(self.tones)} tones"
            raise SettingError("amplitudes", problem)

    def unmet(self, name: str) -> str | None:
        if name in _KINDS_OF_SETTING and kind_of(self.data) not in _KINDS_OF_SETTING[name]:
            return "data"
        if name == "noise_seed" and not self.noise:
            return "noise"
        if name == "max_gap" and self.amounts:
            return "amounts"
        return super().unmet(name)

    def refuse_idle(self, given: Iterable[str]) -> None:
        for name in given:
            if self.unmet(name) == "data":
                kinds = " or ".join(f"a {kind}" for kind in _KINDS_OF_SETTING[name])
                data = f"the {kind_of(self.data)} {self.data}"
                raise SettingError(name, f"has no effect with {data}; it is for {kinds}")
            if self.unmet(name) == "noise":
                raise SettingError(name, "has no effect without --noise")
            if self.unmet(name) == "amounts":
                raise SettingError(name, "has no effect with --amounts, which leaves no holes")
            super().refuse_idle([name])
