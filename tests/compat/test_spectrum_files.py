import pytest
from hypothesis import given
from hypothesis import strategies as st

from assay.compat.spectrum.layout import read_layout
from assay.compat.spectrum.overrides import Override, parse_overrides, translate
from assay.compat.spectrum.properties import read_job_properties, read_options
from assay.errors import AssayError

STAGES = {"In": {"use": "read"}, "Out, last": {"use": "write", "to": "a.tsv"}, "Fix": {"use": "trim"}}


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "file").write_bytes(text.encode(encoding))
        return tmp_path / "file"

    return write


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("j Tidy,Load CRM\r\nw=true \r\n\r\n# i 1\n! i 2\n  t : 9", {"j": "Tidy,Load CRM", "w": "true", "t": "9"}),
        ("j a,\\\n   b", {"j": "a,b"}),
        ('j "Load CRM"', {"j": "Load CRM"}),
        (r"j K\u00f6ln", {"j": "Köln"}),
        (r"o C:\temp\new.txt", {"o": r"C:\temp\new.txt"}),
        (r"o C\:\\temp", {"o": r"C:\temp"}),
        ("d ; ", {"d": ";"}),
        ("d :", {"d": ":"}),
        ("d==", {"d": "="}),
        ("d \\ ", {"d": " "}),
        ("h host\np s3cret\n?", {}),
    ],
)
def test_job_properties(file, text, flags):
    assert read_job_properties(file(text)).flags == flags


def test_overrides_in_job_properties(file):
    properties = read_job_properties(file("A\\ b\\=\\:file=file:/x y.csv\nA\\:schema file\\:/l.xml"))
    assert properties.overrides == [Override("A b=", False, "file:/x y.csv"), Override("A", True, "file:/l.xml")]


def test_a_line_that_is_not_understood_is_located_but_not_repeated(file):
    with pytest.raises(AssayError, match="line 2") as error:
        read_job_properties(file("j a\ns3cret"))
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_flow_options(file, encoding):
    text = "# note\r\nDatabase.GTX = Köln\r\nMy shape=\\d#=\\\r\nempty=\r\n"
    assert read_options(file(text, encoding)) == {"Database.GTX": "Köln", "My shape": "\\d#=\\", "empty": ""}


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("In=file:/a, b.csv, Out, last=file:/c.csv", {"In": {"source": "/a, b.csv"}, "Out, last": {"to": "/c.csv"}}),
        ("In=file:/a,day=1/b.csv”", {"In": {"source": "/a,day=1/b.csv"}}),
        ("In:file=file:///a.csv", {"In": {"source": "/a.csv"}}),
        ("In=file:/e:/a.csv", {"In": {"source": "e:/a.csv"}}),
        ("In=file:C:/${a}.csv", {"In": {"source": "C:/$${a}.csv"}}),
        ("Out, last=file:/c.txt", {"Out, last": {"to": "/c.txt", "delimiter": "\t"}}),
    ],
)
def test_file_overrides(text, changes):
    assert translate(parse_overrides(text, STAGES), [STAGES, {}], read_layout) == [changes, {}]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("In", "STAGE=file:PATH"),
        ("In=file:/a,Sub.In=file:/b", "no stage 'Sub.In'"),
        ("In=file:/a,Out, last=/b", "needs a protocol"),
        ("In=C:/a", "needs a protocol"),
        ("In=hdfs:/a", "'hdfs' is not supported"),
        ("In=esclient:pc/a.csv", "'esclient' is not supported for data on a server"),
        ("In=file:", "names no file"),
        ("Fix=file:/a", "neither reads nor writes"),
    ],
)
def test_refused_overrides(text, words):
    with pytest.raises(AssayError, match=words):
        translate(parse_overrides(text, STAGES), [STAGES], read_layout)


@given(
    st.dictionaries(st.from_regex(r"[A-Z][a-z ,.(]{0,6}z", fullmatch=True), st.text("ab ,./", max_size=8), min_size=1)
)
def test_overrides_survive_being_joined(paths):
    overrides = [Override(stage, False, f"file:/{path}.csv") for stage, path in paths.items()]
    assert parse_overrides(",".join(f"{each.stage}={each.target}" for each in overrides), paths) == overrides


FIELD = "<Field><Name>{}</Name><Position>{}</Position><Length>3</Length></Field>"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("<Type>ebcdic</Type>", "'ebcdic' is not supported"),
        ("<SortFields><Field/></SortFields>", "SortFields is not supported"),
        ("<FieldSeparator>custom</FieldSeparator>", "CustomFieldSeparator takes"),
        ("<LineSeparator>custom</LineSeparator><CustomLineSeparator>7E</CustomLineSeparator>", "not supported"),
        ("<RecordLength>-1</RecordLength>", "whole number"),
        ("", "needs Fields"),
        (f"<Fields>{FIELD.format('a', 1)}{FIELD.format('b', 3)}</Fields>", "'b' overlaps"),
        (f"<RecordLength>2</RecordLength><Fields>{FIELD.format('a', 1)}</Fields>", "more than the RecordLength"),
        ("<Type>", "not valid XML"),
    ],
)
def test_refused_layouts(file, content, words):
    with pytest.raises(AssayError, match=words):
        read_layout(file(f"<FileSchema>{content}</FileSchema>")).for_reading()


def test_a_layout_has_no_entities(file):
    with pytest.raises(AssayError, match="DOCTYPE"):
        read_layout(file('<!DOCTYPE FileSchema [<!ENTITY a "b">]><FileSchema>&a;</FileSchema>'))
