"""`assay check`, with no rules, beside `assay profile`."""

from harness import assay, cost, from_query, race, tpch

TRIPS = """
    SELECT DATE '2024-01-01' + (i * 366 // {rows})::INT AS day, 'C' || vehicle % 16 AS carrier, route,
        if(hash(i, 3) % 100 > 0, 'N' || vehicle || 'X', NULL) AS vehicle,
        ['Ashford', 'Bramley', 'Carlton', 'Dunmore', 'Eastwick'][1 + leg % 5] AS origin, 200 + 23 * leg AS distance,
        if(hash(i, 4) % 40 > 0, 30 + 3 * leg + (hash(i, 5) % 20)::INT, NULL) AS minutes,
        (-20 * ln((1 + hash(i, 6) % 1000) / 1000))::INT - 10 AS delay
    FROM (
        SELECT i, hash(i, 1) % ({rows} // 80) AS vehicle, (hash(i, 2) % ({rows} // 20))::INT AS route,
            (route + (hash(i, 7) % 200 = 0)::INT) % 97 AS leg
        FROM range({rows}) AS numbers(i)
    )
"""
"""Its columns depend on each other, and have empty cells and a few contradictions."""
LONG_TEXT = """
    SELECT any_value(l_shipmode) AS topic, string_agg(l_comment, '. ' ORDER BY l_orderkey, l_linenumber) AS body
    FROM '{lineitem}' GROUP BY l_orderkey // 48 ORDER BY l_orderkey // 48
"""

lineitem = tpch(1) / "lineitem.csv"
for work, path in {
    "`lineitem`": lineitem,
    "125,000 texts of 1,400 characters": from_query("long-text.csv", LONG_TEXT.format(lineitem=lineitem)),
    "300,000 trips as Parquet": from_query("trips-300000.parquet", TRIPS.format(rows=300_000)),
    "1,000 trips": from_query("trips-1000.csv", TRIPS.format(rows=1_000)),
}.items():
    race(f"Findings in {work}", assay("check", path, "--json"), assay("profile", path, "--json"))
print(f"| `lineitem` with `--memory 500MB` | {cost(assay('check', lineitem, '--json', '--memory', '500MB'))} | | |")
