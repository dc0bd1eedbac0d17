"""Translates DuckDB's SQL into a database's, with exactly DuckDB's meaning, or refuses to."""

from assay.sources.databases.translation.translator import SqlTranslator

__all__ = ["SqlTranslator"]
