"""Each kind of file, and tables from Python, to a table of cells."""

import bz2
import gzip
import io
import lzma
import warnings
import zipfile
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tsbias.config.data import BENCHMARKS, GENERATORS
from tsbias.config.fields import SettingError
from tsbias.data.delimited import read_delimited
from tsbias.data.layout import find_table, grid_of, is_value, unique_names
from tsbias.data.table import MAX_BYTES, Reading, Table, listed, quoted
from tsbias.errors import InputError

_WORKBOOKS = (".xlsx", ".xlsm")
_PARQUET = (".parquet", ".pq")
_UNREAD = (".xls", ".ods", ".json", ".jsonl", ".npz", ".pkl", ".pickle", ".h5", ".feather", ".tar")
_FORMATS = "CSV, TSV, Parquet, xlsx or npy"
# What the libraries raise for a file that is cut short, or is not what its name says.
_DAMAGE = (
    OSError, EOFError, ValueError, KeyError, SyntaxError, RuntimeError, zipfile.BadZipFile,
    lzma.LZMAError, zlib.error, pa.ArrowException,
)  # fmt: skip


def read_file(path: Path, reading: Reading) -> Table:
    suffix = path.suffix.lower()
    if not path.exists():
        names = ", ".join([*GENERATORS, *BENCHMARKS])
        raise InputError(
            f"there is no file {path}" + ("" if suffix else f"; the names are {names}")
        )
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file in it")
    if suffix in _UNREAD:
        raise reading.error(f"{suffix} files are not read; save the table as {_FORMATS}")
    if reading.config.sheet and suffix not in _WORKBOOKS and not reading.like:
        raise SettingError("sheet", f"has no effect: {reading.name} is no workbook")
    try:
        _check_bytes(path.stat().st_size, reading)
        if suffix in _WORKBOOKS:
            return _read_workbook(path, reading)
        if suffix in _PARQUET:
            return _read_parquet(path, reading)
        if suffix == ".npy":
            return read_frame(np.lib.format.open_memmap(path, "r"), reading)
        return read_delimited(_read_text(path, reading), reading)
    except InputError:
        raise
    except _DAMAGE as error:
        raise reading.error(f"cannot be read as {suffix[1:] or 'text'}: {error}") from error


def read_frame(data: Any, reading: Reading) -> Table:
    """A DataFrame, a pandas Series, a mapping of columns, an Arrow table, or an array."""
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if not isinstance(data, pd.DataFrame | pd.Series | Mapping):
        data = np.asarray(data)
        if data.ndim not in (1, 2):
            raise reading.error(f"expected a table [rows] or [rows, columns], got {data.shape}")
        reading.check_size(len(data), data.size // max(1, len(data)))
    try:
        frame = pd.DataFrame(data)
    except ValueError as error:
        raise reading.error(str(error)) from error
    reading.check_size(*frame.shape)
    named = not isinstance(frame.columns, pd.RangeIndex)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else name for name in frame]
    frame = frame.set_axis(names, axis="columns")
    if frame.index.dtype.kind == "f" and frame.index.name is None:
        frame = frame.rename_axis("t")
    if isinstance(frame.index, pd.PeriodIndex) and frame.index.freqstr.startswith("Y"):
        frame = frame.rename_axis(str(frame.index.name or "year"))  # or they pass for a counter
    if frame.index.dtype.kind not in "iu" or frame.index.name is not None:
        frame = frame.reset_index(allow_duplicates=True)
    frame = frame.set_axis(unique_names(frame.columns, reading), axis="columns")
    return Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), named)


def _check_bytes(size: int, reading: Reading) -> None:
    if size > MAX_BYTES:
        raise reading.error(f"is over the limit of {MAX_BYTES >> 30} GiB")


def _open_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        files = [file.filename for file in archive.infolist() if not file.is_dir()]
        files = [name for name in files if not Path(name).name.startswith(".")]
        if len(files) != 1:
            raise ValueError(f"it must hold one file, but holds {listed(files) or 'none'}")
        return archive.open(files[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
    ".zst": partial(pa.input_stream, compression="zstd"),
}


def _read_text(path: Path, reading: Reading) -> bytearray:
    """The text as UTF-8, with no byte-order mark and plain line ends."""
    encoding, text = reading.config.encoding, bytearray()
    opener = _OPENERS.get(path.suffix.lower())
    with opener(path) if opener else path.open("rb") as stream:
        try:
            file = io.TextIOWrapper(stream, encoding, errors="replace")
        except LookupError:
            raise SettingError("encoding", f"names no known encoding: {encoding!r}") from None
        while block := file.read(1 << 20):
            if "\0" in block:
                raise reading.error(
                    f"is not {encoding} text. Give --encoding, such as --encoding utf-16, "
                    f"or save the table as {_FORMATS}"
                )
            text += block.replace("\ufeff", "").encode()
            _check_bytes(len(text), reading)
    return text


def _read_parquet(path: Path, reading: Reading) -> Table:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        reading.check_size(file.metadata.num_rows, file.metadata.num_columns)
        return read_frame(file.read(), reading)


def _read_workbook(path: Path, reading: Reading) -> Table:
    with zipfile.ZipFile(path) as archive:
        _check_bytes(sum(file.file_size for file in archive.infolist()), reading)
    sheets = _sheets(path)
    if reading.config.sheet and not (reading.like and len(sheets) == 1):
        name = reading.find("sheet", reading.config.sheet, sheets)
    else:
        name = _choose_sheet(sheets, reading)
    reading.dialect["sheet"] = name
    if len(sheets) > 1:
        reading.notes.append(f"Read the sheet {quoted(name)}, of {listed(sheets)}.")
    return find_table(grid_of(sheets[name], reading), reading)[0]


def _sheets(path: Path) -> dict[str, dict[int, tuple[Any, ...]]]:
    """The rows of each sheet that hold anything, by their numbers."""
    import openpyxl

    sheets = {}
    # The warnings are about styles and the like, which are not read.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            rows = enumerate(sheet.iter_rows(values_only=True), 1)
            sheets[sheet.title] = {at: row for at, row in rows if row.count(None) < len(row)}
    return sheets


def _choose_sheet(sheets: Mapping[str, Mapping[int, tuple[Any, ...]]], reading: Reading) -> str:
    """The sheet of data, where the others are at most a tenth as long."""
    if reading.recall("sheet") in sheets:
        return str(reading.recall("sheet"))
    lengths = {
        name: sum(any(is_value(str(cell)) for cell in row) for row in rows.values())
        for name, rows in sheets.items()
    }
    tables = [name for name in sheets if lengths[name] > max(lengths.values()) / 10]
    if len(tables) > 1:
        raise reading.error(f"the sheets {listed(tables)} each hold a table; choose with --sheet")
    if not tables:
        raise reading.error("no sheet holds numbers")
    return tables[0]
