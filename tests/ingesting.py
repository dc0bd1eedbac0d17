"""A source, a group and its copy. The copy is read by deltalake, and the source by its own driver."""

import contextlib
import functools
import itertools
import multiprocessing
import os
import signal
import sqlite3
import threading
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from assay.documents import parse_document
from assay.ingest import api
from assay.ingest.bucket import Bucket
from assay.ingest.group import group_in
from assay.ingest.model import CYCLE, Copy
from assay.ingest.storage import Folder
from assay.quality.rules.rule_set import RuleSet

ORDERS = "{name: orders, mode: watermark, key: id, watermark: updated_at, deletes: true}"

# deltalake cannot be used in a fork of a process that has used it, so children come from one that has not.
FORKS = multiprocessing.get_context("forkserver")
_OWN = [
    "ingest.runner",
    "ingest.capture.postgres.source",
    "ingest.capture.mysql",
    "ingest.capture.sqlite",
    "quality.rules",
]
FORKS.set_forkserver_preload(
    ["pytest", "duckdb", "deltalake", "pandas", "psycopg", "pymysql", "asyncmy", *map("assay.".__add__, _OWN)]
)


@dataclass(frozen=True)
class SqliteFile:
    path: Path
    scheme = "sqlite"

    def url(self):
        return f"sqlite:///{self.path}"

    def run(self, *statements):
        with contextlib.closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            return [connection.execute(statement).fetchall() for statement in statements][-1]


@dataclass
class Site:
    """`db` is a database or a folder."""

    db: object
    target: str
    text: str = ""
    rules: str | None = None

    def group(self, *tables, rules=None, **settings):
        more = "".join(f"{name}: {value}\n" for name, value in settings.items())
        self.text, self.rules = f"name: sales\nsource: shop\ntables: [{', '.join(tables)}]\n{more}", rules
        return self

    @property
    def copy(self):
        group = group_in(parse_document(self.text.encode(), Path("group.yaml")))
        rules = self.rules and RuleSet(parse_document(self.rules.encode(), Path("rules.yaml")))
        return Copy(group, self.target, self.db if isinstance(self.db, Path) else self.db.url(), rules)

    @property
    def stamp(self):
        return "datetime(6)" if self.db.scheme == "mysql" else "timestamp"

    def sql(self, *statements):
        return self.db.run(*statements)

    def orders(self, *more_columns, key="primary key"):
        columns = ", ".join([f"id integer {key}", "state varchar(20)", f"updated_at {self.stamp}", *more_columns])
        self.sql(
            f"create table orders ({columns})",
            "insert into orders (id, state, updated_at) values "
            "(1, 'open', '2024-01-01 09:00:00'), (2, 'open', '2024-01-01 10:00:00')",
        )
        return self

    def set(self, key, state, day=2):
        self.sql(f"update orders set state = '{state}', updated_at = '2024-01-{day:02} 12:00:00' where id = {key}")

    def attempt(self, *steps, **options):
        return api.run(self.copy, steps or CYCLE, **options)

    def run(self, *steps, **options):
        result = self.attempt(*steps, **options)
        assert result.error is None
        return result

    def delta(self, table="orders", **options):
        from deltalake import DeltaTable

        storage = Bucket(self.target).delta_options() if self.target.startswith("s3:") else None
        return DeltaTable(f"{self.target}/{table}", storage_options=storage, **options)

    def arrow(self, table="orders", sql="select * from t"):
        from deltalake import QueryBuilder

        return pa.table(QueryBuilder().register("t", self.delta(table)).execute(sql).read_all())

    def rows(self, columns="id, state", table="orders"):
        found = self.arrow(table, f"select {columns} from t")
        return ordered(zip(*(column.to_pylist() for column in found.columns), strict=True))

    def assert_in_step(self, columns="id, state", table="orders"):
        assert self.rows(columns, table) == ordered(self.sql(f"select {columns} from {table}"))
        assert api.verify(self.copy, tables=[table]).passed

    def status(self, table="orders"):
        return next(each for each in api.status(self.copy).tables if each.name == table)

    def data_files(self):
        return set(Path(self.target).glob("*/*.parquet"))

    def killed(self, *steps, at_write=None, after_seconds=None):
        """Whether the run was still going when its `kill -9` came."""
        child = FORKS.Process(target=_run_until, args=(self, steps or CYCLE, at_write, after_seconds, dict(os.environ)))
        child.start()
        child.join()
        assert child.exitcode in (0, -signal.SIGKILL)
        return child.exitcode != 0


def ordered(rows):
    return sorted(map(tuple, rows), key=lambda row: [(value is None, value) for value in row])


def _run_until(site, steps, at_write, after_seconds, environment):
    """Writes to the target are counted, once as they start and once as they end."""
    os.environ.update(environment)
    die, moments = functools.partial(os.kill, os.getpid(), signal.SIGKILL), itertools.count()

    def mortal(write):
        def counted(*arguments):
            next(moments) == at_write and die()
            result = write(*arguments)
            next(moments) == at_write and die()
            return result

        return counted

    for storage, name in itertools.product((Folder, Bucket), ("write", "create", "replace_guarded", "delete")):
        setattr(storage, name, mortal(getattr(storage, name)))
    if after_seconds is not None:
        (timer := threading.Timer(after_seconds, die)).daemon = True
        timer.start()
    site.run(*steps, wait=0)
