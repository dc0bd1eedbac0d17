"""Each parser gets valid inputs with a few random changes. It gives a result or an `AssayError`, and nothing else."""

# ruff: noqa: PT017 (a refusal may come, or not)
import contextlib
import random
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assay.api.context import read_context
from assay.compat.datacleaner.api import Translated
from assay.compat.datacleaner.properties import Property
from assay.compat.information_analyzer import markup, table_list
from assay.compat.information_analyzer.language import parse_expression
from assay.compat.information_analyzer.rule_sql import Translator
from assay.compat.java_properties import property_lines, unescaped
from assay.compat.mpxdata.template import read_template
from assay.compat.spectrum.layout import read_layout
from assay.compat.spectrum.overrides import parse_overrides, translate
from assay.compat.spectrum.properties import read_job_properties, read_options
from assay.documents import parse_document
from assay.engine.expressions import vet
from assay.engine.needs import typed_sql
from assay.errors import AssayError
from assay.hub import unl
from assay.ingest.group import group_in
from assay.sources import find_all, load
from assay.values.date_masks import DateMask
from assay.values.masking import Mask
from assay.workspace.runs.cron import next_firing

ODDITIES = [
    *"\0\t\n\r \"'\\,;|:=#!@*/.-+()[]{}<>&%$?^`~_0\x1a\x1f\x85\xa0\xb2\xdf\u0130\u0663\u2028\ufeff\U0001f600",
    *[
        "\r\n",
        "\n\n",
        "\\\n",
        '""',
        "\\u0000",
        "\\ud800",
        "\\ud83d\\ude00",
        "&#10;",
        "-1",
        "1e999",
        "9" * 20,
        "9" * 5000,
    ],
]
TARGETS = {}


def target(rounds, *seeds):
    return lambda parse: TARGETS.setdefault(parse.__name__, (parse, seeds, rounds))[0]


def mutated(seeds, chance):
    def pieces():
        return re.findall(r"\w+|.", chance.choice(seeds), re.DOTALL)

    text = pieces()
    for _ in range(chance.choice([1, 1, 2, 3, 6])):
        start, other = chance.randrange(len(text) + 1), pieces()
        end, at = start + chance.choice([0, 0, 1, 1, 2, 8]), chance.randrange(len(other))
        borrowed = other[at : at + chance.choice([1, 1, 4, 12])]
        repeated = text[start:end] * chance.choice([2, 3, 30])
        text[start:end] = chance.choice([[], [chance.choice(ODDITIES)], [chance.choice(ODDITIES)], borrowed, repeated])
    return "".join(text)


def saved(text, name="input"):
    """Mostly in UTF-8. The text decides, so that a failure can be repeated."""
    encoding = {0: "utf-16", 1: "cp1252"}.get(len(text) % 16, "utf-8")
    Path(name).write_bytes(text.encode(encoding, "replace"))
    return Path(name)


@target(
    250,
    'id,name,size\n1,"Ann\nLee",2.5\n2,"B""o",3.5\n3,Cy,4.5\nTotal,,10.5\nNote: rounded\n',
    "sep=;\nSizes;;\n\nk;2023;\n;m;f\n-;cm;cm\nx;1,5;2\ny;3;4\n\nname;city\nAnn;Rome\n",
    "# by us\n# a\tb\n--\t----\n1\t2024-01-31\n2\t2024-02-01\n(2 rows)\n",
    '"x" "y"\n"1" 1.5 "a b"\n"2" 2.5 "c\\"d"\n',
    "Ann, ann@a.com, (415) 555-2671\r\nBo, bo@b.com, 212-555-8834\r\n",
    "a\n1\n",
)
def layouts(text):
    with read_context({}) as context:
        (found,) = find_all([saved(text, "input.csv")], context)
        loaded = load(found, context)
        loaded.table.to_arrow().validate(full=True)
    assert len(set(map(str.casefold, loaded.table.names))) == len(loaded.table.names)


@target(
    300,
    '// ours\nh.d.s.t\n"h:c:/in:a.csv",\n@SampleOptions\nevery_nth,2000,2\n@DataQualityAnalysis\nh.d.*.* // all\n',
    "@ColumnAnalysis\nh.d.s.t\n@SampleOptions\nrandom,100,10.5,7\n",
)
def table_lists(text):
    sections = table_list.read_table_list(saved(text).read_bytes(), "list")
    project = markup.parse(markup.document(table_list.as_project("P", sections, classes=True)).encode())
    sent = [named for request in table_list.in_requests(project) for named in request.iterfind("Tasks/*/*[@name]")]
    assert len(sent) == sum(len(section.names) for section in sections)


@target(
    300,
    "if a exists and not b = null then len(trim(a)) + 1 / -b >= 2.5 else a in_reference_list {'x', 1, null}",
    "a matches_regex '^[a-z]\\d+' or b not matches_format 'Aa-99' or a occurs > 1 or a contains 'it\\'s'",
    "datediff(datevalue('2024-01-31'), date()) < 9 and substring(a, 1, 2) is_date and b unique",
)
def rule_language(text):
    node = parse_expression(text)
    bindings = {each.text.casefold(): each.text for each in node.walk() if each.kind == "variable"}
    sql = Translator(bindings, {}, lambda *_: "found").condition(node)
    try:
        vet(sql)
    except AssayError as error:
        assert not re.search("cannot be read|one expression", str(error)), sql


@target(
    500,
    '# ours\nj="Job"\nd=\\t\np : hush\nRead\\ from\\ File\\:file=file:/data/\\\n  caf\\u00e9.csv\n',
    "w=true\nRead\\ from\\ File\\:schema=file:a.xml\n",
    "Read from File=file:/a.csv,Write:file=esclient://host/b.txt",
)
def spectrum_properties(text):
    stages = {"Read from File": {"use": "read"}, "Write": {"use": "write", "to": "a.csv"}}
    with contextlib.suppress(AssayError):
        read_options(saved(text))
    with contextlib.suppress(AssayError):
        translate(parse_overrides(text.replace("\0", ""), stages), [stages], None)
    properties = read_job_properties(saved(text))
    for value in [*properties.flags.values(), *(override.target for override in properties.overrides)]:
        assert b"\0" not in value.encode()
    translate(properties.overrides, [stages], None)


@target(
    300,
    "<FileSchema><Type>fixedwidth</Type><RecordLength>9</RecordLength><HasHeader>true</HasHeader><Fields>"
    '<Field Name="a" Position="2" Length="3"/><Field Name="b" Length="1"/></Fields></FileSchema>',
    '<FileSchema Type="delimited" FieldSeparator="custom" CustomFieldSeparator="3B" Encoding="UTF-8"/>',
)
def spectrum_layouts(text):
    assert all(width > 0 for width in read_layout(saved(text)).for_reading()["widths"] or ())


CONFIGURATION = """<configuration><datastore-catalog><csv-datastore name="in"><filename>in.csv</filename>
</csv-datastore></datastore-catalog></configuration>"""


@target(
    150,
    "# ours\ndatastoreCatalog.in.separatorChar = \\u002c\ndatastoreCatalog.in.filename:in\\\n  .csv\n",
    "datastoreCatalog.in.headerLineNumber=1\ndatastoreCatalog.in.encoding=UTF-8\ndatastoreCatalog.in.quoteChar='\n",
)
def datacleaner_overrides(text):
    Path("in.csv").write_text("a,b\n1,x\n")
    Path("conf.xml").write_text(CONFIGURATION)
    Path("job.xml").write_text(
        '<job><source><data-context ref="in"/><columns><column id="a" path="a"/></columns></source><analysis>'
        '<analyzer><descriptor ref="String analyzer"/><input ref="a"/></analyzer></analysis></job>'
    )
    job = Translated.of(Path("job.xml"), Path("conf.xml"), saved(text), None, {})
    assert parse_document(job.as_yaml().encode(), Path("job.yaml")).root["steps"]


@target(500, "[1,2&#44;5,<null>]", "2024-01-31 13:30:00 5", "today()", "true", "\\t", "-1.5e3")
def datacleaner_properties(text):
    for kind in ("boolean", "Date", "int", "Number", "char", "String"):
        for array in ("", "[]"):
            with contextlib.suppress(AssayError):
                Property("P", kind + array).parse(text)


@target(
    300,
    '<?xml version="1.0" encoding="UTF-8"?><job type="mpxdata"><property name="ixnCode" value="MEMPUT"/>'
    '<property name="inpFile" value="a.txt"/><property name="srcCode">CRM</property><property name="maxRecs" '
    'value="10"/><property name="fldDelim" value="\\x1f"/><property name="fields" value="memIdnum,a"/></job>',
)
def mpxdata_templates(text):
    read_template(saved(text), {})


@target(100, "1|CRM|a1|\n2|CRM|a\\|2|\n~#memRecno|memIdnum|name|\n1|a1|Ann\\\nLee|\n2|a\\|2|B\\\\o|\n")
def unl_files(text):
    heads, _, attributes = text.partition("~")
    Path(unl.HEADS).write_bytes(heads.encode())
    Path(unl.ATTRIBUTES).write_bytes(attributes.encode())
    with read_context({}) as context:
        unl.read(Path(), context)[0].table.to_arrow().validate(full=True)


class TextColumns:
    def kind(self, name):
        return "text"

    likely_kind = kind

    def read(self, name, need):
        return name


@target(
    400,
    "amount > 0 AND length(\"a b\") BETWEEN 1 AND 9 OR a NOT IN ('x', 2) OR a IS NULL -- why",
    "CASE a WHEN 1 THEN coalesce(b, 0) ELSE nullif(b::DECIMAL(9, 2), 1e3) END <> sum(b) FILTER (WHERE a LIKE 'x%')",
    "lag(a, 1) OVER (PARTITION BY b ORDER BY c ROWS 2 PRECEDING) < current_date - INTERVAL 1 DAY",
    "list_filter([a, b.c], lambda x: x[1:2] = $$y$$ COLLATE nocase) = {'k': TRY_CAST(a AS INT[])} /* why */",
    "count(*) > count(DISTINCT a) AND if(a, greatest(a, b), extract(year FROM a)) = string_agg(a, E'\\n' ORDER BY b)",
)
def rule_expressions(text):
    expression = vet(text)
    typed_sql(expression, TextColumns(), "boolean")
    with contextlib.suppress(AssayError):  # printing may spell a function by an inner name
        assert set(vet(expression.sql()).columns) == set(expression.columns)


@target(
    500,
    "yyyy-MM-dd'T'HH:mm:ss.SSSZ~2024-01-31T13:30:00.123+01:00",
    "EEE, d MMM yy h:mm a~Wed, 31 Jan 24 1:30 PM",
    "yyyyMMddkk 'o''clock' ZZ~9999123124 o'clock -99",
)
def date_masks(text):
    mask, _, cell = text.partition("~")
    moments, fits = DateMask.of(mask).read(pa.array([cell, None, ""]), "Europe/Oslo")
    assert (len(moments), fits[1]) == (3, False)


@target(300, "*/15 2-4,23 1,L JAN-jun 1-5", "30 2 LW * *", "0 0 29 2 5#2", "0 0 * * 5L", "@daily")
def cron_lines(text):
    now = datetime(2024, 3, 30, 12, tzinfo=UTC)
    assert next_firing(text, "Europe/Oslo", now) > now


@target(
    400,
    "name: g\nsource: in\noverdue: 1.5 hours\nschedule: '@daily'\ntables:\n- a\n- &b {name: b, mode: watermark,"
    ' key: id, watermark: "at", overlap: 5m, expire: {column: at, after: 90 days}}\n- {<<: *b, name: c, overlap: 9}\n',
)
def group_files(text):
    group = group_in(parse_document(saved(text).read_bytes(), Path("group.yaml")))
    assert timedelta(0) <= (group.overdue or timedelta(0)) <= timedelta(366_000)
    group.model_dump_json()


@pytest.mark.parametrize("name", TARGETS)
def test_a_parser_gives_a_result_or_a_refusal(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DATACLEANER_HOME", raising=False)
    (parse, seeds, rounds), chance = TARGETS[name], random.Random(name)
    parse(seeds[0])
    for _ in range(rounds):
        text = mutated(seeds, chance)
        try:
            parse(text)
        except AssayError as refusal:
            assert str(refusal).encode()
        except Exception as fault:
            fault.add_note(f"Input: {text!r}")
            raise


def nested(levels, opening, closing):
    return opening * levels + "a" + closing * levels


@pytest.mark.parametrize(
    ("parse", "text", "refusal"),
    [
        # Each of these would take minutes, if a parser went over its text again from every place.
        (layouts, "a,b\n1," + "@." * 200_000 + "\n2,x\n", None),
        (layouts, "a\nx" + " " * 400_000 + "y\n", None),
        (layouts, "sep=" + " " * 200_000 + "x\na\n", None),
        (lambda text: parse_overrides(text, []), "a" + " " * 100_000 + "b", "--l takes"),
        (rule_expressions, "/* " * 33_000, "cannot be read"),
        (Mask.FOUND, "FR12 " * 20_000, None),
        (Mask.FOUND, "://a:" * 40_000 + "eyJaaaaaaaa-" * 20_000 + "pin=" * 10_000 + "-" * 200_000, None),
        (layouts, "sep=§\na§b\n1§2\n", "ASCII"),
        (layouts, "sep=\r\na,b\r\n1,2\r\n", None),
        (layouts, 'sep="\na,b\n1,2\n', None),
        (layouts, "sep=\0\na,b\n1,2\n", None),
        (layouts, 'sep=\\\na\\"b"\n1\\"2"\n', None),
        (table_lists, "\n" * 100_000, "names no table"),
        (rule_expressions, nested(80, "abs(", ")"), None),
        (rule_expressions, nested(81, "abs(", ")"), "80 levels"),
        (rule_expressions, nested(70, "first(a ORDER BY ", ")"), "Split it up"),
        (rule_expressions, nested(16, "CASE $$when$$ || ", " WHEN 1 THEN 1 WHEN 2 THEN 2 END"), "CASE WHEN"),
        (rule_expressions, nested(16, "CASE t.when || ", " WHEN 1 THEN 1 WHEN 2 THEN 2 END"), "CASE WHEN"),
        (rule_expressions, "a" * 100_001, "100,000 characters"),
        (date_masks, "y" * 20 + "MM~" + "9" * 22, "9 digits"),
        (date_masks, "yyyy" + " E" * 20_000, "200 characters"),
        (spectrum_properties, "j=a\\ud800", "line 1: .*no character"),
        (datacleaner_overrides, "\ndatastoreCatalog.in.filename=a\\u0000", "line 2: .*NUL"),
        (group_files, "tables: " + nested(41, "[", "]"), "40 levels"),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)[:20]),
)
def test_extreme_input(parse, text, refusal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AssayError, match=refusal) if refusal else contextlib.nullcontext():
        parse(text)


@given(st.text(st.characters(codec="utf-8", min_codepoint=1)), st.sampled_from(["utf-8", "utf-16"]))
def test_a_property_comes_back_as_java_wrote_it(value, encoding):
    units = re.findall("....", value.encode("utf-16-be").hex())
    content = ("# ends in \\\nk=" + "\\\n  ".join(f"\\u{unit}" for unit in units)).encode(encoding)
    ((number, line),) = property_lines(content, Path("a.properties"))
    assert (number, unescaped(line, str)) == (2, f"k={value}")
