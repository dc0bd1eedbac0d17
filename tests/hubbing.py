"""What the tests of hubs share: a hub that is used within this process, and people to fill it with."""

import collections
import functools
import runpy

import pyarrow as pa
from commands import ROOT

from assay import sources
from assay.api.context import read_context
from assay.hub import full_match, loads, lookups, members, stewards, store
from assay.hub import search as hub_search
from assay.hub.model import Author

ANNA = {
    "first_name": "Annabel",
    "last_name": "Quistgaard",
    "gender": "F",
    "birth_date": "1971-03-29",
    "street": "81 Larkspur Road",
    "city": "Tulsa",
    "postcode": "74105",
    "phone": "9185550142",
    "email": "annabel.quistgaard@mail.example",
}
BORIS = {
    "first_name": "Boris",
    "last_name": "Vanterpool",
    "gender": "M",
    "birth_date": "1988-11-17",
    "street": "5 Quarry Lane",
    "city": "Boise",
    "postcode": "83702",
    "phone": "2085550177",
    "email": "bvanterpool@post.example",
}


@functools.cache
def people(rows, seed=1, duplicates=0.3):
    """Their rows as text, and who each one is."""
    table = runpy.run_path(ROOT / "benchmarks" / "people.py")["generate"](rows, seed, duplicates)
    plain = table.drop_columns("truth")
    return plain.cast(pa.schema((name, pa.string()) for name in plain.column_names)), table["truth"].to_pylist()


def rows(**by_id):
    listed = [{"id": id, **values} for id, values in by_id.items()]
    names = dict.fromkeys(name for row in listed for name in row)
    return pa.Table.from_pylist(listed, pa.schema((name, pa.string()) for name in names))


def f1(found, truth):
    def pairs(labels):
        return sum(size * (size - 1) // 2 for size in collections.Counter(labels).values())

    return 2 * pairs(zip(found, truth, strict=True)) / (pairs(found) + pairs(truth))


class LocalHub:
    def __init__(self, path):
        self.path = path

    def changing(self):
        return store.writing(self.path, Author("tester", "test"), may_make=True)

    def load(self, source, system="crm", id="id", readmit=False, overwrite=False, **reading):
        with read_context(reading) as context, self.changing() as hub:
            loaded = sources.load(sources.find_one(source, context), context)
            loads.load(hub, loaded, system, id, context, readmit=readmit, overwrite=overwrite)
        return hub.tally

    def refit(self, model=None):
        with read_context({}) as context, self.changing() as hub:
            full_match.set_model(hub, context, model)

    def decide(self, one, other, is_same):
        with self.changing() as hub:
            return stewards.decide(hub, [f"crm:{one}", f"crm:{other}"], is_same)

    def remove(self, *ids):
        with self.changing() as hub:
            stewards.remove(hub, [f"crm:{id}" for id in ids])
            hub.scrub()

    def ask(self, function, *arguments, **keywords):
        with store.reading(self.path) as hub:
            return function(hub, *arguments, **keywords)

    def search(self, **values):
        return self.ask(hub_search.search, values)

    def entity(self, reference, **options):
        return self.ask(lookups.entity, str(reference), **options)

    def entities(self):
        """By member, in the order of their loading. It also checks the counts that the hub keeps."""
        with store.reading(self.path) as hub:
            found = {row["member"]: row["entity"] for batch in members.everyone(hub) for row in batch.to_pylist()}
            assert (hub.state.members, hub.state.entities) == (len(found), len(set(found.values()) - {0}))
            names = members.names_of(hub, list(found))
            return {names[number].removeprefix("crm:"): entity for number, entity in found.items()}
