"""A hub of a million generated people: its first load beside `assay match`, a small load, and searches."""

import argparse
import csv
import itertools
import os
import socket
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from harness import assay, cost, from_query
from match import people

LATER, SMALL, ROUNDS, SEARCHES = 1_000, 10_000, 3, 100
QUERIES = {
    "all fields": None,
    "surname and birth date": ("last_name", "birth_date"),
    "email": ("email",),
    "surname": ("last_name",),
}


def part(source, start, rows):
    sql = f"FROM read_csv('{source}', all_varchar = true) LIMIT {rows} OFFSET {start}"
    return from_query(f"{source.stem}-{start}-{rows}.csv", sql)


def load(hub, source, env):
    return cost(assay("hub", "load", hub, source, "--system", "crm", "--id", "id"), env=env)


@contextmanager
def serving(env):
    env = {**os.environ, **env}
    add_user = assay("user", "add", "reader", "--role", "viewer", "--password-stdin")
    subprocess.run(add_user, input=b"only for a benchmark", env=env, check=True, stdout=subprocess.DEVNULL)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = assay("serve", "--port", str(port), "--workers", "0")
    client = httpx.Client(
        base_url=f"http://127.0.0.1:{port}/api", auth=("reader", "only for a benchmark"), trust_env=False
    )
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server, client:
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/hubs", timeout=60).raise_for_status()
                    break
                time.sleep(0.1)
            yield client
        finally:
            server.terminate()


def search(client, hub, values):
    start = time.perf_counter()
    client.post(f"/hubs/{hub}/searches", json={"values": values}, timeout=60).raise_for_status()
    return 1000 * (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    _, source = people(rows + ROUNDS * LATER)
    first, small = part(source, 0, rows), part(source, 0, SMALL)

    with tempfile.TemporaryDirectory() as folder:
        env = {"ASSAY_HOME": f"{folder}/home"}
        load("small", small, env)
        matching, whole = cost(assay("match", first, "-o", Path(folder, "out.csv"))), load("large", first, env)
        ratio = whole.seconds / matching.seconds
        print(f"| First load of {rows:,}, beside `assay match` | {whole} | {matching} | {ratio:.2f} × |", flush=True)
        later = min(load("large", part(source, rows + number * LATER, LATER), env) for number in range(ROUNDS))
        print(f"| {LATER:,} more, beside that load | {later} | {whole} | 1/{whole.seconds / later.seconds:.0f} |")

        with small.open(newline="") as file, serving(env) as client:
            members = list(itertools.islice(csv.DictReader(file), 2 * SEARCHES))
            for name, fields in QUERIES.items():
                queries = [{key: row[key] for key in fields or list(row)[1:]} for row in members]
                queries = [query for query in queries if any(query.values())][:SEARCHES]
                times = [[search(client, hub, query) for hub in ("large", "small")] for query in queries]
                large, little = map(statistics.median, zip(*times, strict=True))
                figures = f"{large:.1f} ms | {little:.1f} ms | {large / little:.2f} ×"
                print(f"| Search by {name}, beside a hub of {SMALL:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
