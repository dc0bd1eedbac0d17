import ast
from collections import Counter
from pathlib import Path

import assay


def test_a_public_class_name_has_one_meaning():
    modules = (ast.parse(path.read_bytes()) for path in Path(assay.__file__).parent.rglob("*.py"))
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert [name for name, times in names.items() if times > 1 and not name.startswith("_")] == []
