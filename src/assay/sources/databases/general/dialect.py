"""Plain SQL, with names quoted and rows limited as a database's SQLAlchemy dialect does it."""

import re

import sqlalchemy as sa

from assay.sources.databases.dialect import SqlDialect


class GeneralDialect(SqlDialect):
    def __init__(self, dialect: sa.Dialect) -> None:
        self._dialect = dialect

    def quote(self, name: str) -> str:
        spell = self._dialect.identifier_preparer.quote_identifier
        quoted = spell(sa.quoted_name(name, quote=True))  # Db2's dialect would put any other name in capitals
        # SQLAlchemy doubles a percent sign for drivers that would take it for a parameter, but Assay sends none.
        return quoted.replace("%%", "%") if "%%" in spell("%") else quoted

    def limited(self, query: str, rows: int) -> str:
        """The limit stands before the columns, as TOP does, or after the query, as LIMIT and FETCH FIRST do."""
        example = sa.select(sa.literal_column("x", sa.Integer)).select_from(sa.text("y")).limit(rows)
        spelled = str(example.compile(dialect=self._dialect, compile_kwargs={"literal_binds": True}))
        before, _, after = " ".join(spelled.split()).removeprefix("SELECT ").partition("x FROM y")
        return re.sub(r"^SELECT (DISTINCT )?", lambda start: start[0] + before, query) + after
