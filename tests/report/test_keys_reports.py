import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.links import linked, saying
from report.reports import Parsed, printed
from rich.cells import cell_len

from assay.report import diagram, keys_html, keys_terminal


@pytest.mark.parametrize("phrase", ["99.8%", "2 orphans", "v rows 4, 9", "v is nearly a key: 2 rows share their value"])
def test_the_terminal_and_the_page_both_say(phrase):
    assert phrase in " ".join(printed(keys_terminal.render(saying("v"))).split())
    assert phrase in Parsed(keys_html.render(saying("v"))).text


@pytest.mark.parametrize("text", ["<img src=x>", '" onclick="x', "[bold]x[/bold]"])
def test_markup_stays_text(text):
    page = Parsed(keys_html.render(saying(text)))
    assert page.structure == Parsed(keys_html.render(saying("x" * len(text)))).structure
    assert text in page.text
    assert text in printed(keys_terminal.render(saying(text)))


@pytest.mark.parametrize("width", [40, 100])
def test_lines_fit(width):
    assert max(map(cell_len, printed(keys_terminal.render(saying("東京" * 200)), width).splitlines())) <= width


@given(st.sets(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=25))
def test_boxes_lie_apart_and_inside_the_diagram_whatever_the_links(pairs):
    drawn = diagram.draw(linked(12, sorted(pairs)))
    assert len(drawn.links) == len(pairs)
    for box in drawn.boxes:
        assert 0 < box.x < box.x + box.width < drawn.width
        assert 0 < box.y < box.y + box.height < drawn.height
    for one, other in itertools.combinations(drawn.boxes, 2):
        apart = [a.x + a.width < b.x or a.y + a.height < b.y for a, b in ((one, other), (other, one))]
        assert any(apart)


def test_parents_stand_to_the_left():
    boxes = diagram.draw(linked(3, [(0, 1), (1, 2), (0, 2)])).boxes
    assert boxes[2].x < boxes[1].x < boxes[0].x
