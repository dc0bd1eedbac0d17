"""Which of a database's tables a check of rules picks, connects for, and tells of."""

import uuid

import pytest
from in_database import Relay, create, database_of
from servers import PASSWORD

import assay
from assay.errors import AssayError

RULES = {"tables": {"p*": {"rules": [{"required": "id"}]}}}


def checked(source, rules=RULES, **options):
    return assay.check(source, rules=rules, rules_only=True, **options).tables


@pytest.mark.parametrize("kind", ["postgres", "mariadb", "duckdb"])
def test_a_table_answers_to_its_default_schema(request, kind):
    database = database_of(request, kind)
    schema = {"postgres": "public", "duckdb": "main"}.get(kind) or database.name
    for name in ("orders", "zones"):
        create(database, name, {"id": "int"}, [(1,)])

    def picked(pattern):
        return [each.name for each in checked(database.url(), {"required": "id"}, table=pattern)]

    assert picked(f"{schema.upper()}.orders") == ["orders"]
    assert picked(f"{schema}.*") == ["orders", "zones"]
    for pattern in (f"{schema[0]}*", "other.orders"):
        with pytest.raises(AssayError, match="There is no table"):
            picked(pattern)


def test_tables_share_a_connection_and_one_without_rules_gets_no_note(request):
    database, user = database_of(request, "postgres"), f"u{uuid.uuid4().hex}"
    database.run(
        *(f"CREATE TABLE {name} AS SELECT 1 AS id" for name in ("p1", "p2", "p3", "private", "unrelated")),
        f"CREATE USER {user} PASSWORD '{PASSWORD}'",
        f"GRANT SELECT ON p1, p2, p3 TO {user}",
    )
    with Relay(database) as relay:
        tables = checked(relay.database.url(user))
        for_three, relay.sent = relay.sent, 0
        assay.check(relay.database.url(user), table="p1", rules=RULES)
    assert for_three < relay.sent  # That check connects several times.
    assert [note.split()[0] for table in tables for note in table.notes] == ["'private'"]


def test_a_table_that_cannot_be_read_is_not_passed_over_under_its_schemas_name(postgres):
    postgres.run("CREATE TABLE t AS SELECT 1 AS id", "CREATE MATERIALIZED VIEW stale AS SELECT 1 AS id WITH NO DATA")
    assert "'stale' is left out" in assay.profile(postgres.url(), table="public.*").tables[0].notes[0]
    with pytest.raises(AssayError, match="has never been refreshed"):
        assay.profile(postgres.url(), table="public.stale")
