"""The run folder: the only link between training and all that shows it."""

from tsbias.runs.control import requested, steer
from tsbias.runs.folder import DEFAULT_ROOT, find_runs, fresh_folder
from tsbias.runs.locks import is_held
from tsbias.runs.logger import SpectrumLogger
from tsbias.runs.reader import RunReader, Summary, read_info, read_scores, read_status, summarize
from tsbias.runs.records import (
    Epoch,
    Notice,
    Plan,
    Probed,
    Progress,
    Provenance,
    RunInfo,
    Scores,
    State,
    Status,
)
from tsbias.runs.spectra import Probe, Samples
from tsbias.runs.writer import RunWriter, refuse_taken

__all__ = [
    "DEFAULT_ROOT",
    "Epoch",
    "Notice",
    "Plan",
    "Probe",
    "Probed",
    "Progress",
    "Provenance",
    "RunInfo",
    "RunReader",
    "RunWriter",
    "Samples",
    "Scores",
    "SpectrumLogger",
    "State",
    "Status",
    "Summary",
    "find_runs",
    "fresh_folder",
    "is_held",
    "read_info",
    "read_scores",
    "read_status",
    "refuse_taken",
    "requested",
    "steer",
    "summarize",
]
