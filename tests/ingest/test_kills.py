"""`kill -9` at any point, then a rerun, gives the source's rows."""

import itertools
import random

import pytest
from ingesting import ORDERS, Site, SqliteFile, ordered

from assay.ingest import api

KEPT = ORDERS.replace("}", ", history: true}")
LOGGED = "{name: orders, mode: log, key: id, history: true}"
OTHERS = ("{name: events, mode: append, watermark: n}", "totals")
STEPS = [("cdc",), ("merge",), ("switch",), ("cdc", "merge"), ("merge", "switch"), (), (), ("recrawl-data",)]


def open_shop(db, tmp_path, orders):
    site = Site(db, str(tmp_path / "lake")).orders().group(orders, *OTHERS, keep_switches=3)
    site.sql("create table events (n integer)", "create table totals (orders integer)", "insert into totals values (2)")
    site.run()
    return site


def change(site, chance, day):
    statements = []
    for _ in range(chance.randrange(6)):
        key, other, stamp = chance.randint(1, 12), chance.randint(1, 12), f"'2024-01-{day:02} 12:00:00'"
        put = f"insert into orders (id, state, updated_at) values ({key}, 's{other}', {chance.choice([stamp, 'null'])})"
        statements += [
            f"delete from orders where id = {key}",
            *chance.choice(
                [[], [put], [put], [f"update orders set id = {key}, updated_at = {stamp} where id = {other}"]]
            ),
            f"insert into events values ({day})",
        ]
    if chance.random() < 0.1:
        statements.append(f"alter table orders add column c{day} integer default {day}")
    site.sql(*statements, "update totals set orders = (select count(*) from orders)")


def assert_tables_agree(site):
    assert site.rows("orders", "totals") == [(len(site.rows()),)]
    versions = site.rows("id, state, _valid_from, _valid_to", "orders_history")
    assert ordered((key, state) for key, state, _, end in versions if end is None) == site.rows()
    for before, after in itertools.pairwise(sorted(versions, key=lambda version: (version[0], version[2]))):
        assert before[0] != after[0] or before[2] < before[3] <= after[2]


@pytest.mark.parametrize(
    ("server", "orders"),
    [("sqlite", KEPT), ("postgres", KEPT), ("postgres", LOGGED), ("mariadb", KEPT)],
    ids=["sqlite", "pg", "log", "maria"],
)
def test_random_changes_steps_and_kills_converge(request, tmp_path, server, orders):
    db = SqliteFile(tmp_path / "shop.db") if server == "sqlite" else request.getfixturevalue(server)
    site, chance, kills = open_shop(db, tmp_path, orders), random.Random(f"{server} {orders} 0"), 0
    request.addfinalizer(lambda: api.release(site.copy))
    for day in range(2, 16):
        change(site, chance, day)
        steps, fate = chance.choice(STEPS), chance.random()
        if fate < 0.5:
            kills += site.killed(*steps, at_write=chance.randrange(8 * len(steps) or 30))
        elif fate < 0.7:
            kills += site.killed(*steps, after_seconds=chance.uniform(0, 0.3))
        elif fate < 0.8 and len(api.switches(site.copy)) > 1:
            api.rollback(site.copy)
        else:
            site.run(*steps)
        if not api.status(site.copy).is_switching:
            assert_tables_agree(site)
    site.run()
    assert kills
    assert_tables_agree(site)
    for columns, table in (("id, state", "orders"), ("n", "events"), ("orders", "totals")):
        site.assert_in_step(columns, table)


def test_a_kill_at_each_write_shows_the_old_group_or_the_new(tmp_path):
    site, interrupted = open_shop(SqliteFile(tmp_path / "shop.db"), tmp_path, KEPT), 0
    for at_write in itertools.count(1, 2):
        before = site.rows()
        site.sql(f"insert into orders values ({at_write + 10}, 'new', null)", "update totals set orders = orders + 1")
        if not site.killed(at_write=at_write):
            break
        if api.status(site.copy).is_switching:
            interrupted += 1
            site.run("merge")  # any run completes it
            site.assert_in_step()
        else:
            assert site.rows() in (before, ordered(site.sql("select id, state from orders")))
        assert_tables_agree(site)
        site.run()
        site.assert_in_step()
    assert interrupted > 2
