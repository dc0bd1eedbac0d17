"""The HTML report in real Chromium."""

import pytest
from chromium import running_chromium
from playwright.sync_api import expect
from report import checks, links
from report.profiles import AWKWARD, MESSY, WIDE, column, profile, saying, table

from assay.report import check_html, keys_html
from assay.report.page import notebook_view
from assay.report.profile_html import render


@pytest.fixture(scope="module")
def browser():
    with running_chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page from a file. The test fails if that logs anything or asks for anything else."""
    page, file, events = browser.new_page(), tmp_path / "report.html", []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("request", lambda request: events.append(request.url))

    def opened(html):
        file.write_text(html, encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield opened
    page.close()
    assert events == [file.as_uri()]


def names(page):
    return page.locator(".column:visible .name")


def test_search_finds_names_types_and_values(show):
    page = show(render(MESSY))
    for words, found in [("AMOU", ["amount"]), ("zurich", ["city"]), ("text oslo", ["city"]), ("median", [])]:
        page.get_by_role("searchbox").fill(words)
        expect(names(page)).to_have_text(found)
    expect(page.get_by_text("No column matches.")).to_be_visible()


def test_a_link_opens_a_column_that_the_filter_hid(show):
    page = show(render(MESSY))
    page.get_by_role("combobox").select_option("Stray spaces")
    expect(names(page)).to_have_text(["city"])
    page.get_by_role("link", name="amount").first.click()
    expect(page.get_by_text("DECIMAL(4,2)")).to_be_in_viewport()


def test_the_keyboard_reaches_one_of_500_columns(show):
    page = show(render(WIDE))
    page.keyboard.type("/sensor_499")
    expect(page.locator("output")).to_have_text("1 of 500 columns")
    for key in ["Tab", "Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".column[open] .name")).to_have_text("sensor_499")


def test_markup_stays_text(show):
    markup = "<img src=x onerror=console.log(1)>"
    page = show(render(saying(markup)))
    expect(names(page)).to_have_text([markup, markup])
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize("name", AWKWARD)
def test_nothing_sticks_out_sideways(show, name):
    page = show(render(AWKWARD[name]))
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    for width in (360, 800, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.locator(".panels").evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")


def test_the_report_works_inside_a_notebook(show):
    frame = show(notebook_view(render(MESSY))).frame_locator("iframe[sandbox=allow-scripts]")
    frame.get_by_role("link", name="amount").first.click()
    expect(frame.get_by_text("DECIMAL(4,2)")).to_be_visible()


def test_the_rest_of_a_long_list_is_a_click_away(show):
    empty = [column(f"spare_{n}", "empty", missing=200) for n in range(40)]
    page = show(render(profile(table(column("city"), *empty))))
    page.get_by_role("link", name="more").click()
    expect(page.locator("output")).to_have_text("40 of 41 columns")


@pytest.mark.parametrize("name", [name for name in checks.AWKWARD if name != "many tables"])
def test_no_check_sticks_out_sideways(show, name):
    page = show(check_html.render(checks.AWKWARD[name]))
    for width in (360, 800, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_faulty_cells_are_marked_with_their_reasons_inside_a_notebook(show):
    frame = show(notebook_view(check_html.render(checks.FAILED))).frame_locator("iframe")
    frame.get_by_role("link", name="city").click()
    expect(frame.locator("td.breaks")).to_have_text("-1positive")
    expect(frame.locator("td.suspect .value")).to_have_text("Portlnd")


@pytest.mark.parametrize("keys", [links.saying("W" * 500), links.linked(20, [(n + 1, n) for n in range(19)])])
def test_a_wide_diagram_scrolls_by_itself(show, keys):
    page = show(keys_html.render(keys))
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_pointing_at_a_table_lights_its_links(show):
    page = show(keys_html.render(links.linked(4, [(1, 0), (2, 0), (3, 2)])))
    page.locator(".box .title").first.hover()
    expect(page.locator(".lit:visible")).to_have_count(2)
