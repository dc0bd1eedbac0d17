import re
from pathlib import Path

import pytest

import assay
from assay.api.context import ReadingKeywords
from assay.sources.flags import FLAGS, reword


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("If it is data, pass --no-header.", "If it is data, set header: false."),
        ("Pass --day-first or --month-first to settle it.", "Set day_first to settle it."),
        ("Use --header-row 1 or --no-header.", "Use header_row: 1 or header: false."),
        ("There is no column '--table'. Raise --memory, or --table-size.", None),
    ],
)
def test_flags_are_reworded(message, expected):
    assert reword(message, str) == (expected or message)


def test_a_flag_that_has_no_other_name_stays():
    assert reword("Pass --encoding.", lambda advice: None) == "Pass --encoding."


def test_every_flag_that_readers_and_profiles_recommend_can_be_reworded():
    root = Path(assay.__file__).parent
    files = [path for package in ("sources", "profiling", "values") for path in (root / package).rglob("*.py")]
    files.remove(root / "sources" / "flags.py")
    left = {flag for path in files for flag in re.findall(r" --[a-z][a-z-]+", reword(path.read_text("utf-8"), str))}
    assert left <= {" --memory"}
    assert {advice.option for advice in FLAGS.values()} <= {*ReadingKeywords.__annotations__, "max_malformed"}
