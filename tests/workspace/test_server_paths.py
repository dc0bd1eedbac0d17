import pytest

from assay.workspace.access.server_paths import PathHider
from assay.workspace.access.viewers import shown_to_viewer


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("There is no file {root}/files/a b/c.csv.", "There is no file files/a b/c.csv."),
        ("Look in '{root}/files'.", "Look in 'files'."),
        ("{root}/files-old/c.csv", "…/c.csv"),
        ("{root}/my data/c.csv", "spaced/c.csv"),
        ("{root}/home/hubs/people.sqlite", "ASSAY_HOME/hubs/people.sqlite"),
        ("sqlite:///{root}/shop.db", "sqlite:///…/shop.db"),
        ('File "/usr/lib/x.py", line 3', 'File "…/x.py", line 3'),
        *((text, text) for text in ("*/5 * * * *", "a / b", "01/02/2024", "https://x.example/usr/a", "/no-such/b")),
    ],
)
@pytest.mark.parametrize("home", ["sqlite"], indirect=True)
def test_a_path_is_hidden_and_other_text_stays(service, files, tmp_path, text, shown):
    (tmp_path / "my data").mkdir()
    service.add_source("spaced", str(tmp_path / "my data"))
    assert PathHider(service.database).text(text.format(root=tmp_path)) == shown


def test_a_cell_that_looks_like_a_path_stays(database):
    columns = [{"values": [{"value": "/usr/bin/env"}]}]
    result = {"source": "/usr/share/t.csv", "columns": columns}
    assert PathHider(database).within(result) == {"source": "…/t.csv", "columns": columns}


def test_a_key_of_several_columns_has_no_examples_for_a_viewer():
    links = [{"orphans": {"count": 1, "examples": [values]}} for values in (["7"], ["7", "Oslo"])]
    shown = shown_to_viewer({"foreign_keys": links})["foreign_keys"]
    assert [(link["orphans"]["examples"], link["orphans"]["keys"]) for link in shown] == [([["7"]], []), ([], [])]


def test_a_viewer_gets_no_row_of_a_query():
    rules = [{"kind": kind, "failing_keys": [{"id": "7"}]} for kind in ("required", "query")]
    shown = shown_to_viewer({"marked_rows": [], "rules": rules})["rules"]
    assert [rule["failing_keys"] for rule in shown] == [[{"id": "7"}], []]
