"""Reads JSON with Assay's tokeniser, and with a library in its place.

The library replaces `cells_of`, which takes a block of records apart, and all else stays. Each stand-in does a little
less than the tokeniser: it checks no limits, and keeps no repeated key. msgspec, which is left out unless it is
installed, also refuses `NaN`, and reads `-0` as `0`. orjson, Arrow and DuckDB are not here, since each reads `1.10` as
`1.1`.
"""

import gc
import importlib.util
import json
import random
import subprocess
import sys
import time
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from harness import made

from assay.engine import open_engine
from assay.progress import silent
from assay.sources import ReadContext, ReadOptions, find_one, load
from assay.sources.json import cells, reader

ROUNDS = 3
TYPES = dict(zip([str, bytes, int, bool, type(None), list, dict], b'"01tn[{', strict=True))
"""A character that each type of value may start with, as `RecordCells` holds it."""
FIELDS = ["row", "column", "text", "opening"]


def flat(number, chance):
    return {
        "id": number,
        "name": f"customer {chance.randrange(10**6)}",
        "city": chance.choice(["Leeds", "Lyon", "Porto", "Graz"]),
        "amount": round(chance.uniform(0, 1000), 2),
        "items": chance.randrange(50),
        "day": f"2024-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
        "paid": chance.random() < 0.8,
        "note": None,
    }


def nested(number, chance):
    place = {"lat": round(chance.uniform(-90, 90), 5), "lon": round(chance.uniform(-180, 180), 5)}
    return {"order": flat(number, chance), "address": {"zip": f"{number % 99999:05}", "at": place}, "tags": ["a", "b"]}


def long_text(number, chance):
    return {"id": number, "text": " ".join(chance.choices(["plain", "words", "of", "a", "long", "review"], k=800))}


def escaped_text(number, chance):
    return {"id": number, "text": " ".join(chance.choices(["plain", "words", "of", "café", '"a"', "line\n"], k=800))}


SHAPES = {
    "Flat, JSON Lines": ("flat.jsonl", flat, 300_000),
    "Flat, one array": ("flat.json", flat, 300_000),
    "Nested, JSON Lines": ("nested.jsonl", nested, 200_000),
    "Long strings": ("long.jsonl", long_text, 10_000),
    "Long strings with escapes": ("escaped.jsonl", escaped_text, 10_000),
}


def generated(name, record, count):
    def write(path):
        chance = random.Random(1)
        lines = (json.dumps(record(number, chance)) for number in range(count))
        path.write_text("\n".join(lines) if name.endswith(".jsonl") else "[" + ",\n".join(lines) + "]")

    return made(f"json-{name}", write)


def with_json(path, records, kind, maps, engine):
    """Numbers are parsed into bytes, which keeps their spelling and tells them from strings."""
    array = f"[{','.join(records.texts.to_pylist())}]"
    objects = json.loads(array, parse_int=str.encode, parse_float=str.encode, parse_constant=str.encode)
    return taken_apart(objects, kind, array_text)


def array_text(value):
    if isinstance(value, list):
        return f"[{','.join(map(array_text, value))}]"
    if isinstance(value, str):
        return json.encoder.encode_basestring(value)
    return value.decode() if isinstance(value, bytes) else json.dumps(value)


def with_msgspec(path, records, kind, maps, engine):
    """It would misspell a fraction inside an array, but these files have none."""
    import msgspec

    objects = msgspec.json.Decoder(float_hook=str.encode).decode_lines("\n".join(records.texts.to_pylist()))
    return taken_apart(objects, kind, msgspec.json.encode)


def taken_apart(objects, kind, encode):
    """Goes down a level of nesting at a time, with no loop over the records in Python."""
    count = len(objects)
    rows = np.arange(count, dtype=np.int32)
    parents = np.zeros(count, np.int64)
    paths, levels = [()], []
    while objects:
        sizes = np.fromiter(map(len, objects), np.int64)
        keys = pa.array(list(chain.from_iterable(objects)), pa.string()).dictionary_encode()
        values = np.fromiter(chain.from_iterable(map(dict.values, objects)), object, len(keys))
        types = np.frombuffer(bytes(map(TYPES.get, map(type, values))), np.uint8)
        names = keys.dictionary.to_pylist()
        pairs = pa.array(parents.repeat(sizes) * len(names) + keys.indices.to_numpy()).dictionary_encode()
        rows = rows.repeat(sizes)
        codes = pairs.indices.to_numpy() + len(paths)
        paths += [(*paths[pair // len(names)], names[pair % len(names)]) for pair in pairs.dictionary.to_pylist()]
        is_cell = types != TYPES[dict]
        text = spelt(values[is_cell], types[is_cell], encode)
        levels.append(pa.record_batch([rows[is_cell], codes[is_cell], text, types[is_cell]], FIELDS))
        objects, rows, parents = list(values[~is_cell]), rows[~is_cell], codes[~is_cell].astype(np.int64)
    values = pa.concat_batches(levels).sort_by("row") if len(levels) > 1 else levels[0]
    used = values["column"].dictionary_encode()
    columns = [(paths[code], 0) for code in used.dictionary.to_pylist()]
    return cells.RecordCells(kind, count, columns, values.set_column(1, "column", used.indices))


def spelt(values, types, encode):
    is_array = types == TYPES[list]
    values[is_array] = list(map(encode, values[is_array]))
    is_integer, is_boolean = types == TYPES[int], types == TYPES[bool]
    text = pa.array(values, pa.binary(), mask=is_integer | is_boolean).view(pa.string())
    for chosen, dtype in ((is_integer, np.int64), (is_boolean, bool)):
        if chosen.any():
            text = pc.replace_with_mask(
                text, pa.array(chosen), pa.array(values[chosen].astype(dtype)).cast(pa.string())
            )
    return text


READERS = {"tokeniser": cells.cells_of, "json": with_json, "msgspec": with_msgspec}


def measure_here(name, path):
    """Prints the CPU time of a second reading, so that imports do not count."""
    gc.disable()  # which would otherwise walk the libraries' records again and again
    reader.cells_of = READERS[name]
    with open_engine() as engine:
        context = ReadContext(engine, ReadOptions(), silent)
        load(find_one(path, context), context)
        start = time.process_time()
        load(find_one(path, context), context)
        print(time.process_time() - start)


def measured(name, path):
    runs = [subprocess.check_output([sys.executable, __file__, name, path], text=True) for _ in range(ROUNDS)]
    return f"{min(map(float, runs)):.2f} s"


def main():
    names = [name for name in READERS if name != "msgspec" or importlib.util.find_spec(name)]
    print(f"| CPU time | {' | '.join(names)} |\n|---|{'---|' * len(names)}")
    for title, shape in SHAPES.items():
        path = generated(*shape)
        figures = " | ".join(measured(name, path) for name in names)
        print(f"| {title}, {path.stat().st_size >> 20} MB | {figures} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        measure_here(*sys.argv[1:])
    else:
        main()
