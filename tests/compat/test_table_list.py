from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assay import AssayError
from assay.compat.information_analyzer import markup, sampling
from assay.compat.information_analyzer.sampling import Sampling
from assay.compat.information_analyzer.table_list import TableListSection, as_project, in_requests, read_table_list
from assay.compat.information_analyzer.vocabulary import read_project
from assay.sources import parse_sample

LIST = """// nightly
h.SHOP.main.CAFÉ
@ColumnAnalysis
h.SHOP.main.*
@SampleOptions
every_nth,2000,2

@DataQualityAnalysis
files:*:/landing/new data:people.csv
"""
SECTIONS = [
    TableListSection("RunColumnAnalysis", ["h.SHOP.main.CAFÉ"]),
    TableListSection("RunColumnAnalysis", ["h.SHOP.main.*"], Sampling("every_nth", 2000, step=2)),
    TableListSection("RunDataQualityAnalysis", ["files:*:/landing/new data:people.csv"]),
]


@given(
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    layout=st.sampled_from(["{}", "  {}\t", "{}\xa0", '"{}"', "{},,", "{} // why"]),
    case=st.sampled_from([str, str.lower, str.upper]),
)
def test_a_list_reads_alike_however_it_is_saved(encoding, end, layout, case):
    lines = [layout.format(case(line) if line.startswith(("@", "every")) else line) for line in LIST.splitlines()]
    assert read_table_list(end.join(lines).encode(encoding), "list") == SECTIONS


def test_the_vendors_misspelling_is_accepted():
    assert read_table_list(LIST.replace("Quality", "Qaulity").encode(), "list") == SECTIONS


@pytest.mark.parametrize(
    ("line", "for_assay", "seed"),
    [
        ("sequential,500", "sequential,500", None),
        ("sequential,500,0,0,0", "sequential,500", None),
        ("every_nth,2000,,,7", "every_nth,2000,7", None),
        ("EVERY_NTH; 2000; 7;", "every_nth,2000,7", None),
        ("random,100,10,42", "random,100,10%", 42),
        ("random,100,0.10,0", "random,100,10.00%", 0),
        ("random,100,0.5%", "random,100,0.5%", None),
    ],
)
def test_samples(line, for_assay, seed):
    sample = sampling.from_line(line)
    assert (sample.for_assay(), sample.seed) == (for_assay, seed)
    assert parse_sample(for_assay).size == sample.size


@given(st.integers(1, 10**9), st.decimals(Decimal("0.001"), 100, places=3), st.integers(0, 10**9))
def test_a_sample_survives_xml(size, percent, seed):
    sample = Sampling("random", size, percent=percent, seed=seed)
    assert sampling.from_xml(sample.as_xml()) == sample


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no table"),
        ("// only this", "names no table"),
        ("a.b.c.d\nORDERS", "line 2: 'ORDERS' is no complete name"),
        ("@KeyAnalysis\na.b.c.d", "line 1: @KeyAnalysis is not supported"),
        ("@SampleOptions\nsequential,5\n@ColumnAnalysis\na.b.c.d", "line 1: @SampleOptions stands once"),
        ("a.b.c.d\n@SampleOptions\nsequential,5\n@SampleOptions\nsequential,6", "line 4"),
        ("a.b.c.d\n@SampleOptions", "ends after @SampleOptions"),
        ("a.b.c.d\n@SampleOptions\na.b.c.e", "line 3: 'a.b.c.e' is no type of sample"),
        ("a.b.c.d\n@SampleOptions\nevery_nth,2000", "needs its nthValue"),
        ("a.b.c.d\n@SampleOptions\nsequential,2,500", "takes no percent"),
        ("a.b.c.d\n@SampleOptions\nrandom,5,101,1", "at most 100"),
        ("a.b.c.d\n@SampleOptions\nsequential,-1", "whole number"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(AssayError, match=message):
        read_table_list(text.encode(), "list")


@given(
    st.binary()
    | st.lists(st.sampled_from([*LIST.splitlines(), "random,,1e99", "\x01.b.c"])).map("\n".join).map(str.encode)
)
def test_any_list_gives_valid_xml_or_a_message(content):
    try:
        sections = read_table_list(content, "list")
    except AssayError as error:
        message = str(error)
    else:
        project = read_project(markup.document(as_project("P", sections, classes=True)).encode())
        assert len(project.findall("Tasks/*/*[@name]")) == sum(len(section.names) for section in sections)
        return
    assert message.startswith("list")


@given(st.lists(st.sets(st.integers(0, 30), min_size=1), min_size=2, max_size=2))
def test_requests_hold_two_tables_and_all_that_is_asked_of_them(numbers):
    tasks = ("RunColumnAnalysis", "RunDataQualityAnalysis")
    sample = Sampling("sequential", 5)
    sections = [
        TableListSection(task, [f"h.d.s.t{n}" for n in own], sample) for task, own in zip(tasks, numbers, strict=True)
    ]
    asked, tables = [], []
    for request in in_requests(as_project("P", sections, classes=False)):
        own = [(task.tag, each.get("name").removesuffix(".*")) for task in request[0] for each in task[1:]]
        assert all(task.get("analyzeDataClasses") == "false" and task[0].get("size") == "5" for task in request[0])
        asked, tables = asked + own, [*tables, {name for _, name in own}]
    assert sorted(asked) == sorted((section.task, name) for section in sections for name in section.names)
    assert sum(map(len, tables)) == len(numbers[0] | numbers[1])
    assert all(len(each) == 2 for each in tables[:-1])


def test_a_long_list_starts_small():
    project = as_project(
        "P", [TableListSection("RunColumnAnalysis", [f"h.d.s.t{n}" for n in range(5000)])], classes=True
    )
    assert [len(request[0][0]) for request in in_requests(project)] == [2, *[20] * 249, 18]


@given(st.text(st.characters(exclude_categories=())))
def test_written_xml_is_well_formed_and_keeps_its_text(text):
    root = markup.parse(markup.document(markup.element("A", markup.element("B", text, name=text))).encode())
    assert root[0].get("name") == (root[0].text or "")
    if all(char.isprintable() or char in "\t\r\n" for char in text):
        assert root[0].get("name") == text


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ('<!DOCTYPE p [<!ENTITY a "b">]><Project name="&a;"/>', "DOCTYPE"),
        ("<Project name='P'>", "not valid XML"),
        ("<?xml version='1.0' encoding='nothing'?><Project/>", "not valid XML"),
        ("<Tasks/>", "root must be"),
        ("<Project/>", "needs the attribute name"),
        ("<Project name='P'><Tasks><PublishResults/></Tasks></Project>", "PublishResults is not supported in Tasks"),
        ("<Project name='P'><Tasks><RunRules engine='x'/></Tasks></Project>", "engine of RunRules is not supported"),
        ("<Project name='P'><Tasks><RunRules>Totals</RunRules></Tasks></Project>", "holds text"),
        ("<Project name='P'><description/><description/></Project>", "more than one description"),
        ("<Project name='P'>" + "<Tasks>" * 50_000 + "</Tasks>" * 50_000 + "</Project>", "not supported in Tasks"),
    ],
    ids=lambda text: text[:40],
)
def test_xml_that_is_not_understood_is_refused(xml, message):
    with pytest.raises(AssayError, match=message):
        read_project(xml.encode())
