"""Writers that meet at a database file that is not there yet."""

import contextlib

import pyarrow as pa
import pytest

import assay
from assay import reach
from assay.engine import Engine
from assay.errors import AssayError
from assay.sources.databases.destinations import Destination, publish
from assay.sources.databases.writer import Write


@pytest.mark.parametrize("ending", ["sqlite", "duckdb"])
def test_the_later_of_two_writers_fails_and_names_what_it_has_written(tmp_path, monkeypatch, ending):
    own, shared = tmp_path / f"own.{ending}", tmp_path / f"shared.{ending}"
    batch = pa.record_batch({"a": ["x"]})

    def write(table, *paths):
        with Engine() as engine:
            rows = engine.store(batch.schema, [batch])
            writes = [Write(None, table, "append", [], rows, False, contextlib.nullcontext)]
            publish({Destination.at(path): writes for path in paths}, engine)

    class Overtaking(reach.Supervisor):
        def before_publishing(self):
            monkeypatch.setattr(reach, "supervisor", reach.Supervisor())
            write("first", shared)

    monkeypatch.setattr(reach, "supervisor", Overtaking())
    with pytest.raises(AssayError, match=f"meanwhile.*Already written: {own}"):
        write("second", own, shared)
    assert [table.name for table in assay.profile(shared).tables] == ["first"]
    assert sorted(tmp_path.iterdir()) == [own, shared]
