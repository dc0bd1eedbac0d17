"""`assay check`, with no rules, beside `assay profile`."""

from harness import assay, cost, race, tpch

lineitem = tpch(1) / "lineitem.csv"
race("Findings in `lineitem`", assay("check", lineitem, "--json"), assay("profile", lineitem, "--json"))
print(f"| The same with `--memory 500MB` | {cost(assay('check', lineitem, '--json', '--memory', '500MB'))} | | |")
