import json

import pyarrow as pa
import pyarrow.parquet
import pytest

import assay


class Jobs:
    """Runs steps on rows that are given as columns, in a folder of their own."""

    def __init__(self, folder):
        self.folder = folder

    def run(self, *steps, **keywords):
        (path := self.folder / "job.yaml").write_text(json.dumps({"steps": steps}, indent=1))
        return assay.run(path, **keywords)

    def source(self, columns, name="in"):
        """A step that reads these columns."""
        pa.parquet.write_table(pa.table(columns), self.folder / f"{name}.parquet")
        return {"name": name, "use": "read", "source": f"{name}.parquet"}

    def written(self, name="out"):
        return pa.parquet.read_table(self.folder / f"{name}.parquet").to_pydict()

    def through(self, columns, *steps):
        """The columns that come out of the last step."""
        self.run(self.source(columns), *steps, {"use": "write", "to": "out.parquet"})
        return self.written()


@pytest.fixture
def jobs(tmp_path):
    return Jobs(tmp_path)


@pytest.fixture
def local_only(request):
    if request.config.getoption("--engine") != "duckdb":
        pytest.skip("It watches the local engine at work.")
