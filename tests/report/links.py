"""Results of a search for keys, built by hand."""

from report.checks import read

from assay.relations.model import ForeignKey, Keys, NearKey, Offenders, TableKeys

NONE = Offenders(0, [], [])


def linked(count, pairs):
    """Tables `t0`, `t1` and so on, with a link for each pair of a child and its parent."""
    columns = ["id", *(f"t{n}_id" for n in range(count))]
    tables = [
        TableKeys(**read(f"t{n}"), columns=columns, keys=[["id"]], near_keys=[], bounded=[]) for n in range(count)
    ]
    links = [ForeignKey(f"t{a}", [f"t{b}_id"], f"t{b}", ["id"], 1, 1000, NONE, ["names"]) for a, b in pairs]
    return Keys("duckdb", "2025-03-04T10:20:30Z", True, tables, links)


def saying(text):
    """Users' text in every place that can hold some."""
    offenders = Offenders(2, [4, 9], [[text]])
    near = [NearKey([text], offenders, offenders)]
    table = TableKeys(**read(text, notes=[text]), columns=[text], keys=[[text]] * 2, near_keys=near, bounded=[])
    link = ForeignKey(text, [text], text, [text], 0.998, 1000, offenders, ["values"])
    return Keys("duckdb", "2025-03-04T10:20:30Z", True, [table], [link])
