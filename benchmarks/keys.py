"""`assay keys` beside `assay profile` on the same tables."""

import argparse

from harness import assay, cost, made, race, tpch


def small_tables(count):
    """Each has 200 rows or more, an `id`, a reference to an earlier table and some small numbers."""

    def name(table):
        return "".join("bcdfghjklm"[int(digit)] + "a" for digit in f"{table:03}")

    def write(folder):
        folder.mkdir(exist_ok=True)
        for table in range(count):
            parent = table // 3
            rows = (
                f"{n},item {n},{1 + n * 7 % (200 + parent)},{n % 5},{1 + n * n % 97},{n * 37 % 1000 / 10}\n"
                for n in range(1, 201 + table)
            )
            header = f"id,name,{name(parent)}_id,grade,shelf,price\n"
            (folder / f"{name(table)}.csv").write_text(header + "".join(rows))

    return made(f"small-tables-{count}", write)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="TPC-H scale factor")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    tables = tpch(arguments.scale)
    for work, path in {"TPC-H, eight tables": tables, "200 small tables": small_tables(200)}.items():
        race(work, assay("keys", path, "--json"), assay("profile", path, "--json"), rounds=arguments.rounds)
    print(f"| TPC-H with `--memory 500MB` | {cost(assay('keys', tables, '--json', '--memory', '500MB'))} | | |")


if __name__ == "__main__":
    main()
