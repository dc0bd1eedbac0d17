from collections import Counter

from assay.workspace.service import Service


def test_no_area_hides_a_method_of_another():
    """They are all bases of one class, where the first with a name would silently serve them all."""
    names = Counter(name for area in Service.__mro__[1:] for name in vars(area) if not name.startswith("__"))
    assert names["require"] == 1
    assert [name for name, areas in names.items() if areas > 1] == []
