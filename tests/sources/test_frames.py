from datetime import date, datetime

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reading import read_one

from assay.errors import AssayError

NAN = float("nan")
CASES = {
    "nan": (pd.DataFrame({"a": [1.5, NAN], 0: ["x", NAN]}), {"a": [1.5, None], "0": ["x", None]}),
    "mixed": (pd.DataFrame({"a": [1, "x", NAN, 2.5, True]}), {"a": ["1", "x", None, "2.5", "True"]}),
    "dates and times": (
        pd.DataFrame({"a": [date(2024, 1, 2), datetime(2024, 1, 2, 3)]}),
        {"a": ["2024-01-02", "2024-01-02 03:00:00"]},
    ),
    "huge": (pd.DataFrame({"a": [10**30]}), {"a": [str(10**30)]}),
    "filtered": (pd.DataFrame({"a": [1, 2, 3, 4]}).iloc[[3, 0, 1]], {"a": [4, 1, 2]}),
    "named index": (pd.DataFrame({"k": [7], "a": [1]}).set_index("k"), {"k": [7], "a": [1]}),
    "index and column": (pd.DataFrame({"k": [7]}).set_index("k", drop=False), {"k": [7]}),
    "labels": (pd.DataFrame({"a": [1]}, index=["x"]), {"index": ["x"], "a": [1]}),
    "repeated names": (pd.DataFrame([[1, 2]], columns=["a", "a"]), {"a": [1], "a_2": [2]}),
    "two header rows": (pd.DataFrame({("a", "min"): [1], ("b", ""): [2]}), {"a.min": [1], "b": [2]}),
    "categories": (pd.DataFrame({"a": pd.Categorical(["x", None])}), {"a": ["x", None]}),
    "bins": (pd.DataFrame({"a": pd.cut([1], [0, 5])}), {"a": ["(0, 5]"]}),
    "periods": (pd.DataFrame({"a": pd.PeriodIndex(["2024-01", None], freq="M")}), {"a": ["2024-01", None]}),
    "series": (pd.Series([1], name="a"), {"a": [1]}),
    "polars": (
        pl.DataFrame({"a": pl.Series(["x", None], dtype=pl.Categorical), "b": [["y"], None], "c": [None, None]}),
        {"a": ["x", None], "b": ['["y"]', None], "c": [None, None]},
    ),
    "polars only": (
        pl.DataFrame({"a": pl.Series([2**100], dtype=pl.Int128), "b": pl.Series([1j], dtype=pl.Object)}),
        {"a": [str(2**100)], "b": ["1j"]},
    ),
    "lazy": (pl.LazyFrame({"a": [1, 2]}).filter(pl.col("a") > 1), {"a": [2]}),
    "arrow": (pa.record_batch({"a": [{"b": 1}]}), {"a.b": [1]}),
    "stream": (duckdb.connect().sql("SELECT 1 AS a"), {"a": [1]}),
}


@pytest.mark.parametrize("case", CASES)
def test_frames_read_as(case):
    frame, columns = CASES[case]
    assert read_one(frame).columns == columns


@pytest.mark.parametrize("value", [7, pa.chunked_array([[1]])])
def test_other_things_are_refused(value):
    with pytest.raises(AssayError, match="is no table"):
        read_one(value)
