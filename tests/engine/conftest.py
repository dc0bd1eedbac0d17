import pytest
from engines import parts_engine

from assay.engine import Engine


@pytest.fixture(params=["duckdb", "parts", "spark"])
def engine(request):
    backend = request.getfixturevalue("spark_backend") if request.param == "spark" else None
    with Engine() if request.param == "duckdb" else parts_engine(backend=backend) as opened:
        yield opened
