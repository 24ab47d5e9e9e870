import bz2
import gzip
import lzma
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.data.helpers import assert_holds, notes, read, saved, table
from tsbias.data import files
from tsbias.data import table as limits
from tsbias.errors import InputError

FRAME = table()
CSV = FRAME.to_csv(index=False).encode()


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        ("gz", gzip.compress),
        ("BZ2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_text(tmp_path, suffix, compress):
    assert_holds(read(saved(tmp_path, compress(CSV), f"data.csv.{suffix}")), FRAME)


def test_zip_holds_one_file(tmp_path):
    path = tmp_path / "data.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("export/data.csv", CSV)
        archive.writestr("__MACOSX/._data.csv", "x")
    assert_holds(read(path), FRAME)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", CSV)
    with pytest.raises(InputError, match=r"must hold one file.*other\.csv"):
        read(path)


def test_every_format_gives_the_same_checksum(tmp_path):
    FRAME.set_index("when").to_parquet(tmp_path / "data.parquet")
    FRAME.to_excel(tmp_path / "data.xlsx", index=False, startrow=2, startcol=1)
    sources = [
        saved(tmp_path, CSV), tmp_path / "data.parquet", tmp_path / "data.xlsx", FRAME,
        FRAME.set_index("when"), FRAME.to_dict("list"), pa.table(FRAME), FRAME.convert_dtypes(),
        FRAME.astype(str), FRAME.astype(object), FRAME.to_records(index=False),
        FRAME.assign(load=FRAME["load"].astype(str).map(Decimal)), FRAME.sample(frac=1),
    ]  # fmt: skip
    for source in sources:
        assert_holds(read(source), FRAME)
    assert len({read(source).checksum for source in sources}) == 1
    assert read(FRAME.assign(temp=FRAME["temp"] + 1e-9)).checksum != read(FRAME).checksum


def test_the_callers_frame_is_left_alone():
    frame = table()
    frame.loc[5, "load"] = np.nan
    before = frame.copy()
    read(frame)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("shape", [(40,), (40, 3)])
def test_arrays(tmp_path, shape):
    array = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    np.save(tmp_path / "data.npy", array)
    for source in (array, tmp_path / "data.npy", array.tolist()):
        series = read(source)
        np.testing.assert_array_equal(series.values, array.reshape(40, -1))
        assert series.times is None
        assert list(series.future(2)) == [40, 41]


def test_an_array_of_three_axes_is_refused():
    with pytest.raises(InputError, match=r"\(4, 5, 6\)"):
        read(np.zeros((4, 5, 6)))


def test_a_pickle_in_an_npy_file_is_never_loaded(tmp_path):
    np.save(tmp_path / "data.npy", np.array([{}, {}], object))
    with pytest.raises(InputError, match="cannot be read as npy"):
        read(tmp_path / "data.npy")


def test_sheets(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"about": ["Made in", 2024]}).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="North", index=False)
    assert_holds(read(path), FRAME)
    assert "sheet 'North'" in notes(read(path))
    with pd.ExcelWriter(path, mode="a") as book:
        table(50).to_excel(book, sheet_name="South", index=False)
    with pytest.raises(InputError, match=r"'North', 'South' each hold a table.*--sheet"):
        read(path)
    assert_holds(read(path, sheet="south"), table(50))
    with pytest.raises(InputError, match="--sheet has no effect"):
        read(saved(tmp_path, CSV), sheet="South")


def test_a_workbooks_numbers_stay_numbers_beside_text_with_decimal_commas(tmp_path):
    pd.DataFrame({"x": [1.234, "2,5", 3.125, "4,75"]}).to_excel(tmp_path / "a.xlsx", index=False)
    assert read(tmp_path / "a.xlsx").values.ravel().tolist() == [1.234, 2.5, 3.125, 4.75]


@pytest.mark.parametrize("rows", [60, 2000])
@pytest.mark.parametrize("style", ["{:.2f} €", "{:,.2f}"])
def test_numbers_with_bytes_of_another_encoding_are_not_dropped(tmp_path, style, rows):
    frame = table(rows)
    cells = [style.format(value).replace(",", "\xa0") for value in frame["load"]]
    path = saved(tmp_path, frame.assign(load=cells).to_csv(index=False).encode("cp1252"))
    with pytest.raises(InputError, match=r"column 'load'.*--encoding"):
        read(path)
    assert_holds(read(path, encoding="cp1252"), frame)
    remarks = frame.assign(remark="Küche 2").to_csv(index=False).encode("cp1252")
    assert_holds(read(saved(tmp_path, remarks)), frame)


def test_encodings(tmp_path):
    text = CSV.decode().replace("temp", "temp °C")
    wide = saved(tmp_path, text.encode("utf-16"))
    with pytest.raises(InputError, match="--encoding utf-16"):
        read(wide)
    assert read(wide, encoding="utf-16").columns == ("load", "temp °C")
    narrow = saved(tmp_path, text.encode("cp1252"))
    assert "--encoding" in notes(read(narrow))
    np.testing.assert_array_equal(read(narrow).values, FRAME[["load", "temp"]])
    assert read(narrow, encoding="cp1252").columns == ("load", "temp °C")
    with pytest.raises(InputError, match="no known encoding"):
        read(narrow, encoding="klingon")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"when,load\n", "no rows of numbers"),
        ("a.csv", b"<html>\n<p>Not found</p>\n", "no rows of numbers.*<html>"),
        ("a.csv.gz", gzip.compress(CSV)[:-30], "cannot be read as gz"),
        ("a.parquet", CSV, "cannot be read as parquet"),
        ("a.xlsx", CSV, "cannot be read as xlsx"),
        ("a.npy", CSV, "cannot be read as npy"),
        ("a.xls", CSV, "save the table as"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_holds_no_table_is_named(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(saved(tmp_path, content, name))


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no file .*etth3; the names are lpf"):
        read(tmp_path / "etth3")
    with pytest.raises(InputError, match="is a folder"):
        read(tmp_path)


def test_sizes_past_the_limits_are_refused_before_they_are_read(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="60,000,000 rows are over the limit"):
        read(np.broadcast_to(1.0, (60_000_000, 1)))
    with pytest.raises(InputError, match="30,000 columns are over the limit"):
        read(saved(tmp_path, ",".join("1" * 30_000) + "\n"))
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="over the limit"):
        read(saved(tmp_path, gzip.compress(b"1\n" * 100_000), "a.gz"))
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    with pytest.raises(InputError, match="cells are over the limit"):
        read(FRAME)
