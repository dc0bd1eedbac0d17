from importlib.resources import files

import pytest
import yaml

from assay.errors import AssayError
from assay.server.console.table_rules import with_entries
from assay.workspace.documents import check_rules

NEW = ["{name: a, required: a}", "{name: 'b, c', unique: [b, c]}"]


def test_the_editors_examples_are_a_rules_file():
    text = (files("assay.server.console") / "templates" / "rule_kinds.yaml").read_text()
    check_rules(text, "Rules")
    with pytest.raises(AssayError):
        check_rules(text.replace("unique", "uniqe"), "Rules")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a note\n",
        "rules:\n  - {required: x}  # why\n",
        "rules:\n- required: x\n  name: long\n- {required: y}\n",
        "rules:\n    # first - of all\n    -   required: x",
        "rules: [{required: x}]",
        "rules: []\nmetrics: [{name: m, value: count(*)}]",
        "rules:\nmetrics: [{name: m, value: count(*)}]",
        "# å\n---\nmetrics:\n  - {name: m, value: count(*)}\n",
        '{"metrics": [{"name": "m", "value": "count(*)"}]}',
    ],
)
def test_accepted_rules_join_a_file_however_it_is_written(text):
    old, joined = yaml.safe_load(text) or {}, with_entries(text, NEW)
    assert yaml.safe_load(joined) == {**old, "rules": [*map(yaml.safe_load, NEW), *(old.get("rules") or [])]}
    assert joined.count("#") == text.count("#")
