"""Which rows are joined by links, however indirectly."""

from assay.engine import Engine, Table

_BOTH_WAYS = 'SELECT "left" AS node, "right" AS other FROM t UNION ALL SELECT "right", "left" FROM t'
# The hash changes each round, so a chain shrinks by a share of its length, whatever the order of its rows.
_LEADERS = """SELECT node, arg_min(other, hash(other, {round})) AS leader
    FROM (SELECT node, other FROM t UNION ALL SELECT DISTINCT node, node FROM t) GROUP BY node"""
_RENAMED = "SELECT DISTINCT other AS node, leader AS other FROM t JOIN leaders USING (node) {condition}"
_FOLLOWED = """SELECT early.node, coalesce(late.leader, early.leader) AS leader
    FROM early LEFT JOIN late ON early.leader = late.node"""


def components(engine: Engine, links: Table) -> Table:
    """The columns `node` and `leader`, for each row that has a link. Joined rows have the same leader."""
    edges = engine.query(_BOTH_WAYS, {"t": []}, t=links.select(["left", "right"]))
    rounds: list[Table] = []
    while edges.rows or not rounds:
        leaders = engine.query(_LEADERS.format(round=len(rounds)), {"t": ["node"]}, t=edges)
        rounds.append(leaders)
        for condition in ("", "WHERE t.other != leader"):  # one end, and then the other
            split = {"t": ["node"], "leaders": ["node"]}
            edges = engine.query(_RENAMED.format(condition=condition), split, t=edges, leaders=leaders)
    late = rounds.pop()
    for early in reversed(rounds):
        late = engine.query(_FOLLOWED, {"early": ["leader"], "late": ["node"]}, early=early, late=late)
    return late
