"""Files, benchmarks and generators to a series; its splits, scaling and calendar.

pandas loads only when a table is read or a time stamp is made.
"""

from tsbias.data.benchmarks import is_at_hand
from tsbias.data.loading import load_like, load_series
from tsbias.data.scaling import Scaler
from tsbias.data.series import Series
from tsbias.data.splits import Splits, make_splits
from tsbias.data.steps import Step

__all__ = [
    "Scaler",
    "Series",
    "Splits",
    "Step",
    "is_at_hand",
    "load_like",
    "load_series",
    "make_splits",
]
