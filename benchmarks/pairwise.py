"""How well a matcher's entities agree with the truth, counted over pairs of rows."""


def f1(database, rows):
    """`rows` is a query with the columns `entity_id` and `truth`."""

    def pairs(columns):
        groups = f"SELECT count(*) AS size FROM ({rows}) GROUP BY {columns}"
        return database.sql(f"SELECT sum(size * (size - 1)) FROM ({groups})").fetchall()[0][0]

    return 2 * pairs("entity_id, truth") / (pairs("entity_id") + pairs("truth"))
