"""Profiles every table of some sources, one after the other."""

from collections.abc import Iterable

from assay.errors import unknown_name
from assay.profiling.model import Profile, ProfileOptions
from assay.profiling.table import profile_table, study_columns
from assay.results import now
from assay.sources import Found, ReadContext, find_all, load


def profile_sources(sources: Iterable[object], context: ReadContext, options: ProfileOptions) -> Profile:
    return profile_tables(find_all(sources, context), context, options)


def profile_tables(found_tables: Iterable[Found], context: ReadContext, options: ProfileOptions) -> Profile:
    """With `options.columns`, a table that has none of them is left out. A column that no table has is an error."""
    wanted = {name.casefold(): name for name in options.columns}
    tables = []
    seen: dict[str, str] = {}
    for found in found_tables:
        loaded = load(found, context, counted=True)
        names = {name.casefold(): name for name in loaded.table.names}
        seen |= names
        if picked := [names[key] for key in wanted or names if key in names]:
            tables.append(profile_table(loaded, context, options, study_columns(loaded, context, options, picked)))
        del loaded  # frees its share of the memory for the next table
    for key, name in wanted.items():
        if key not in seen:
            raise unknown_name("column", name, seen.values())
    return Profile(context.engine.name, now(), options.values, tables)
