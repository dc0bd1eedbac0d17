"""DataCleaner's files and command line. The expected figures are counted from PEOPLE."""

# ruff: noqa: E501 (a case is one line)
import contextlib
import sqlite3
import subprocess
from pathlib import Path
from xml.sax.saxutils import quoteattr

import openpyxl
import pytest
from click.testing import CliRunner
from commands import ASSAY, ROOT
from servers import PASSWORD

import assay
from assay.cli.convert import convert
from assay.cli.datacleaner import datacleaner
from assay.compat.datacleaner import listings
from assay.compat.datacleaner.jdbc import database_url
from assay.compat.datacleaner.plan import DatastoreUrl

PEOPLE = """name,mail,born,city,pay.net
Ann Lee,ann@one.org,1980-1-5,Oslo,10 kr
"Berg, Bo",bo@one.org,05/11/1990,oslo,20
Mr. Cy Ray,none,never,Rome,
"Di \\"D\\" Fox",di@two.com,2001.02.03,Rome,40
"""
CONF = """<configuration xmlns="http://eobjects.org/analyzerbeans/configuration/1.0"><datastore-catalog>
<csv-datastore name="people"><filename>people.csv</filename></csv-datastore>
<csv-datastore name="bare file"><filename>bare.txt</filename><separator-char>\\t</separator-char>
  <quote-char>NOT_A_CHAR</quote-char><header-line-number>0</header-line-number></csv-datastore>
<fixed-width-datastore name="fixed"><filename>fixed.txt</filename>
  <width-specification><fixed-value-width>4</fixed-value-width></width-specification></fixed-width-datastore>
<excel-datastore name="book"><filename>book.xlsx</filename></excel-datastore>
<json-datastore name="json"><filename>rows.json</filename></json-datastore>
<jdbc-datastore name="db"><url>jdbc:sqlite:shop.db</url><driver>org.sqlite.JDBC</driver></jdbc-datastore>
<jdbc-datastore name="java"><url>jdbc:hsqldb:res:x;password=hush</url></jdbc-datastore>
<composite-datastore name="both"><datastore-name>people</datastore-name><datastore-name>db</datastore-name></composite-datastore>
<mongodb-datastore name="mongo"/>
</datastore-catalog><reference-data-catalog><dictionaries>
<value-list-dictionary name="north"><value>OSLO</value><case-sensitive>false</case-sensitive></value-list-dictionary>
<datastore-dictionary name="towns"><datastore-name>db</datastore-name><column-path>towns.town</column-path></datastore-dictionary>
</dictionaries><synonym-catalogs>
<text-file-synonym-catalog name="lands"><filename>lands.txt</filename></text-file-synonym-catalog>
<datastore-synonym-catalog name="by town"><datastore-name>db</datastore-name>
  <master-term-column-path>towns.land</master-term-column-path><synonym-column-path>towns.town</synonym-column-path>
</datastore-synonym-catalog></synonym-catalogs><string-patterns>
<simple-pattern name="two words"><expression>Aaaa Aaaa</expression></simple-pattern>
<regex-pattern name="comma"><expression>,</expression><match-entire-string>false</match-entire-string></regex-pattern>
</string-patterns></reference-data-catalog></configuration>"""
COLUMNS = {"name": "name", "mail": "people.mail", "born": "old.people.csv.born", "city": "city", "pay": "pay.net"}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    files = {
        "people.csv": PEOPLE,
        "conf.xml": CONF,
        "bare.txt": '"a\tb\n"a\tc\n',
        "fixed.txt": "k   v   \na   1   \na   2   \n",
        "rows.json": '{"k": "a", "o": {"p": 1}}\n{"k": "a", "o": {"p": 2}}\n',
        "lands.txt": "Norway,Oslo\nItaly,Rome,Ray\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    book = openpyxl.Workbook()
    for row in ([], ["k", "v"], ["a", 1], ["a", 2]):
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    with contextlib.closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("""create table towns (town text, land text, size integer);
            insert into towns values ('Rome', 'Italy', 3), ('Rome', 'USA', 1), ('Bern', 'Schweiz', 1);
            create table log (who text, what text); insert into log values ('Rome', 'old')""")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DATACLEANER_HOME", raising=False)
    return tmp_path


def part(descriptor, inputs, properties=None, out="", on="", requires="", inner=""):
    """Inputs are `id`, `Name:id` or `=constant`, between commas; outcomes are categories, which are their ids too."""
    xml = f'<descriptor ref="{descriptor}"/><properties>'
    xml += (
        "".join(f'<property name="{k}" value={quoteattr(v)}/>' for k, v in (properties or {}).items()) + "</properties>"
    )
    for name, _, ref in (each.rpartition(":") for each in inputs.split(",") if each):
        named = f'name="{name}"' if name else ""
        xml += f'<input {named} value="{ref[1:]}"/>' if ref.startswith("=") else f'<input {named} ref="{ref}"/>'
    xml += "".join(f'<output id="{each}"/>' for each in out.split())
    xml += "".join(f'<outcome id="{each}" category="{each}"/>' for each in on.split())
    tag = "filter" if on else "transformer" if out or descriptor in ("Union", "Grouper") else "analyzer"
    return f'<{tag} requires="{requires}">{xml}{inner}</{tag}>\n'


def job(*parts, columns=COLUMNS, datastore="people", variables=""):
    source = f'<data-context ref="{datastore}"/>' if datastore else ""
    source += "<columns>" + "".join(f'<column id="{k}" path="{v}"/>' for k, v in columns.items()) + "</columns>"
    before, analyzers = ("".join(p for p in parts if p.startswith("<analyzer") is wanted) for wanted in (False, True))
    return f"<job><source>{source}{variables}</source>\n<transformation>{before}</transformation><analysis>{analyzers}</analysis></job>"


def stream(name, paths, *parts):
    nested = job(*parts, columns={path: path for path in paths.split()}, datastore="")
    return f'<output-data-stream name="{name}">{nested}</output-data-stream>'


def write(inputs, requires="", **properties):
    given = {"File": "file://new/out.csv", "Quote char": "<null>", "Separator char": "|", "Include header": "false"}
    return part(
        "Create CSV file", inputs, given | {k.replace("_", " "): v for k, v in properties.items()}, requires=requires
    )


def command(*arguments, program=datacleaner):
    done = CliRunner().invoke(program, arguments, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def run(xml, *arguments):
    Path("job.xml").write_text(xml)
    return command("-job", "job.xml", *arguments)


def written():
    return Path("new/out.csv").read_text().splitlines()


DATE, NUMBER = part("Convert to date", "born", out="date"), part("Convert to number", "pay", out="number")
IN_ROME = part("Equals", "city", {"Values": "Rome"}, on="EQUALS NOT_EQUALS")
LOOKUP = {"Datastore": "db", "Table name": "TOWNS", "Condition columns": "[town]", "Output columns": "[land]"}
GROUPS = {
    "AggregationTypes": "[CONCAT_VALUES,SUM]",
    "Concatenation separator": "&#44;",
    "Value sortation": "NATURAL_SORT_ASC",
}
ROWS = {
    "email": ([part("Email standardizer", "mail", out="u d"), write("u,d")], "ann|one.org bo|one.org | di|two.com"),
    "name": ([part("Name standardizer", "name", out="f l m t"), write("f,l,t")], "Ann|Lee| Bo|Berg| Cy|Ray|Mr ||"),
    "own name patterns": ([part("Name standardizer", "name", {"Name patterns": "LASTNAME FIRSTNAME"}, "f l m"), write("f,m")], "Lee| | | |"),
    "constant": ([part("Concatenator", "city,pay,=!", {"Separator": "&#44;"}, "c"), write("c", requires="EQUALS"), IN_ROME], "Rome,! Rome,40,!"),
    "expression": ([part("Expression language (EL) transformer", "", {"Expression": "#{ city }!"}, "e"), write("e,=(#{city})", "EQUALS"), IN_ROME], "Rome!|(Rome) Rome!|(Rome)"),
    "filter with no input": ([part("Max rows", "", {"Max rows": "1"}, on="VALID"), write("city", "VALID")], "Oslo"),
    "dictionary matcher": ([part("Dictionary matcher", "city", {"Dictionaries": "[north,towns]"}, "n t"), part("Convert to number", "t", out="x"), write("n,x")], "true|0 true|0 false|1 false|1"),
    "null in no dictionary": ([part("Email standardizer", "mail", out="u d"), part("Dictionary matcher", "u", {"Dictionaries": "north"}, "b"), part("Dictionary matcher", "city", {"Dictionaries": "north", "Output type": "INPUT_OR_NULL"}, "n"), write("b,n")], "false|Oslo false|oslo | false|"),
    "first string": ([part("Coalesce strings", "pay,city", out="c"), write("c", "EQUALS"), IN_ROME], "Rome 40"),
    "number range": ([NUMBER, part("Number range", "number", {"Lowest value": "15", "Highest value": "20"}, on="LOWER"), write("city,number", "LOWER")], "Oslo|10 Rome|"),
    "date range": ([DATE, part("Date range", "date", {"Lowest value": "1990-11-05", "Highest value": "2001-02-03T00:00:00 0"}, on="VALID"), write("mail", "VALID")], "bo@one.org di@two.com"),
    "equal number": ([NUMBER, part("Equals", "number", {"Compare values": "[20.0,40]"}, on="VALID"), write("pay", "VALID")], "20 40"),
    "equal date": ([DATE, part("Equals", "date", {"Values": "1980-01-05"}, on="VALID"), write("city", "VALID")], "Oslo"),
    "equal column": ([part("Text case transformer", "city", {"Mode": "LOWER_CASE"}, "low"), part("Equals", "city,Compare column:low", on="VALID"), write("city", "VALID")], "oslo"),
    "inherited": ([part("Whitespace trimmer", "up", out="t"), part("Text case transformer", "city", out="up", requires="EQUALS"), IN_ROME, write("t")], "ROME ROME"),
    "any row": ([part("Text case transformer", "city", out="up", requires="EQUALS"), IN_ROME, write("city,up", "_any_")], "Oslo| oslo| Rome|ROME Rome|ROME"),
    "either": ([IN_ROME, part("Max rows", "city", {"Max rows": "1", "First row": "2"}, on="VALID"), write("city", "VALID OR EQUALS")], "oslo Rome Rome"),
    "fused": ([IN_ROME, part("Convert to string", "city", out="a", requires="EQUALS"), part("Convert to string", "mail", out="b", requires="NOT_EQUALS"), part("Coalesce multiple fields", "a,b", {"Units": "[&#91;city (as string)&#44;mail (as string)&#93;]"}, "c"), write("c")], "ann@one.org bo@one.org Rome Rome"),
    "empty is not null": ([part("Not null", "pay", on="VALID"), write("city", "VALID")], "Oslo oslo Rome Rome"),
    "dictionary": ([part("Dictionary lookup", "city", {"Dictionary": "north"}, on="VALID"), write("city", "VALID")], "Oslo oslo"),
    "dictionary in a table": ([part("Validate in dictionary", "city", {"Dictionary": "towns"}, on="INVALID"), write("city", "INVALID")], "Oslo oslo"),
    "string patterns": ([part("Validate with string pattern", "name", {"String patterns": "[two words,comma]"}, on="VALID"), write("city", "VALID")], "Oslo oslo"),
    "single word": ([part("Single word", "born", on="VALID"), write("born", "VALID")], "never"),
    "synonyms": ([part("Synonym replacement", "city", {"Synonym catalog": "lands"}, "s"), write("s")], "Norway oslo Italy Italy"),
    "synonyms in a table": ([part("Synonym lookup", "city", {"Synonym catalog": "by town"}, "s"), write("s")], "Oslo oslo USA USA"),
    "boolean": ([part("Convert to boolean", "city", {"True tokens": "oslo", "Null replacement": "false"}, "b"), write("b")], "true true false false"),
    "replace": ([part("Plain search/replace", "city", {"Replacements": '"o"="0"\n"s"="$"', "Case sensitive": "false"}, "r"), write("r")], "0$l0 0$l0 R0me R0me"),
    "replace all": ([part("Plain search/replace", "city", {"Search string": "sl", "Replacement string": "x", "Replace entire string": "true"}, "r"), write("r")], "x x Rome Rome"),
    "tokens": ([part("Tokenizer", "mail", {"Delimiters": "[@,.]"}, "a b"), write("a,b")], "ann|one bo|one none| di|two"),
    "token rows are apart": ([part("Tokenizer", "name", {"Token target": "ROWS"}, "n"), part("String analyzer", "n"), part("Tokenizer", "pay", {"Token target": "ROWS"}, "p"), write("city,p")], "Oslo|10 Oslo|kr oslo|20 Rome| Rome|40"),
    "lookup": ([part("Table lookup", "city", LOOKUP, "land"), write("city,land")], "Oslo| oslo| Rome|Italy Rome|Italy"),
    "join": ([part("Table lookup", "city", LOOKUP | {"Join semantic": "INNER_JOIN"}, "land"), write("land")], "Italy USA Italy USA"),
    "country": ([part("Table lookup", "city", LOOKUP, "land"), part("Country standardizer", "land", {"Output format": "ISO3", "Default country": "NORWAY"}, "c"), write("c")], "NOR NOR ITA ITA"),
    "group": ([NUMBER, part("Not null", "number", on="VALID"), part("Grouper", "Group key:city,Aggregated values:mail,Aggregated values:number", GROUPS, requires="VALID", inner=stream("output", "city row_count mail", write("city,row_count,mail")))], "Oslo|1|ann@one.org oslo|1|bo@one.org Rome|1|di@two.com"),
    "group's order": ([part("Grouper", "city,Aggregated values:mail", GROUPS | {"AggregationTypes": "CONCAT_VALUES"}, inner=stream("output", "mail", write("mail")))], "ann@one.org bo@one.org di@two.com,none"),
    "incomplete rows": ([part("Completeness analyzer", "pay,Additional output values:mail", inner=stream("Incomplete rows", "mail", write("mail")))], "none"),
}  # fmt: skip


@pytest.mark.parametrize("name", ROWS)
def test_rows_are_the_same_when_run_and_when_converted(name, home):
    parts, expected = ROWS[name]
    assert f"{len(expected.split())} inserts executed" in run(job(*parts))
    assert written() == expected.split()
    Path("new/out.csv").unlink()
    Path("new/job.yaml").write_text(command("job.xml", program=convert))
    assay.run(home / "new/job.yaml")
    assert written() == expected.split()


def test_text_result():
    assert run(
        job(DATE, IN_ROME, part("Value distribution", "city", requires="EQUALS"), part("Year distribution", "date"))
    ).splitlines() == [
        "SUCCESS!",
        "",
        "RESULT: Value distribution (city) (city = Rome=EQUALS)",
        "SingleValueDistributionResult:",
        *(" - Distinct count: 1", " - Null count: 0", " - Total count: 2", " - Unique count: 0"),
        " - Value count (Rome): 2",
        *("Value distribution for column: city", "Top values:", " - Rome: 2", "Null count: 0", "Unique values: 0"),
        "",
        "RESULT: Year distribution (born (as date))",
        "     born (as date)",
        *(f"{year}              1" for year in (1980, 1990, 2001)),
    ]


def test_grouped_results():
    output = run(job(*(part(name, "mail,Group column:city") for name in ("Value distribution", "Pattern finder"))))
    assert "Group: Rome\n - <unique>: 2\n" in output
    assert "Patterns for group: Oslo\n" in output


def test_a_filter_that_no_row_reaches():
    nobody = part("Equals", "city", {"Values": "Bern"}, on="EQUALS")
    group = {"AggregationTypes": "FIRST_VALUE"}
    counted = stream(
        "output",
        "mail",
        part("Value distribution", "mail,Group column:mail"),
        part("Pattern finder", "mail"),
        write("mail"),
    )
    parts = [
        part("Not null", "pay", on="VALID", requires="EQUALS"),
        part("Grouper", "city,Aggregated values:mail", group, requires="VALID", inner=counted),
    ]
    assert "0 inserts executed" in run(job(nobody, *parts))


def test_csv_files_are_quoted_and_kept():
    xml = job(part("Write to CSV file", "name,name", {"File": "out.txt", "Fields": "[a,b]"}))
    run(xml)
    assert Path("out.txt").read_text().splitlines()[::4] == ['"a","b"', r'"Di \"D\" Fox","Di \"D\" Fox"']
    with pytest.raises(assay.AssayError, match="exists already"):
        run(xml)


def test_union_of_two_tables_and_insert():
    columns = {"town": "main.towns.town", "land": "towns.land", "city": "people.csv.city", "mail": "mail"}
    insert = {"Datastore": "db", "Table name": "log", "Column names": "[WHAT,WHO]"}
    inner = stream("output", "town", part("Insert into table", "=new,town", insert))
    union = part("Union", "town,city", {"Units": "[&#91;main.towns.town&#44;city&#93;]"}, inner=inner)
    assert 'RESULT: db - log ("new",town)\n7 inserts executed' in run(job(union, columns=columns, datastore="both"))
    with contextlib.closing(sqlite3.connect("shop.db")) as database:
        assert database.execute("select what, count(*) from log where who = 'Rome' group by 1").fetchall() == [
            ("new", 4),
            ("old", 1),
        ]


@pytest.mark.parametrize(
    ("datastore", "paths"),
    [
        ("bare file", ["A"]),
        ("fixed", ["k"]),
        ("book", ["book.xlsx.Sheet.k"]),
        ("json", ["k", "o"]),
        ("db", ["PUBLIC.TOWNS.TOWN"]),
    ],
)
def test_datastores(datastore, paths):
    columns = {f"c{at}": path for at, path in enumerate(paths)}
    assert " - Non-unique count: 2" in run(job(part("Unique key check", "c0"), columns=columns), "-ds", datastore)


def test_variables_properties_home_and_output(home, monkeypatch):
    variables = '<variables><variable id="town" value="Oslo"/></variables>'
    xml = job(
        part("Value matcher", "c", {"Expected values": "X"}),
        columns={"c": "A"},
        datastore="bare file",
        variables=variables,
    )
    Path("job.xml").write_text(xml.replace('value="X"', 'template="[${town},$&#123;]"'))
    Path("other.txt").write_text("<b>;1\n")
    Path("p.properties").write_text(
        "# why\ndatastoreCatalog.bareFile.filename = other.txt\ndatastoreCatalog.bare\\ file.separatorChar:;"
    )
    monkeypatch.setenv("DATACLEANER_HOME", str(home))
    (home / "elsewhere").mkdir()
    monkeypatch.chdir(home / "elsewhere")
    arguments = ["--job-file", "job.xml", "-properties", "p.properties", "-v", "town=<b>"]
    assert " - Value count (<b>): 1\n - Value count (${): 0" in command(*arguments)
    assert command(*arguments, "-ot", "HTML", "-of", "result.htm") == ""
    assert "Value count (&lt;b&gt;)" in Path("result.htm").read_text()


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        ("SCHEMAS -ds db", "Schemas: -------- main"),
        ("TABLES -datastore db", "Tables: ------- log towns"),
        ("TABLES -ds people", "Tables: ------- people.csv"),
        ("COLUMNS -ds db -s main -table towns", "Columns: -------- town land size"),
    ],
)
def test_lists(arguments, lines):
    assert command("-list", *arguments.split()).split() == lines.split()


def test_filters_are_listed():
    assert "name: Single word\n - Consumes a single input column (type: String)\n - Outcome: VALID\n" in command(
        "-list", "FILTERS"
    )


@pytest.mark.parametrize(
    ("xml", "words"),
    [
        (job(part("JavaScript transformer", "name", out="x")), "line 2: The component 'JavaScript transformer' is not supported"),
        (job(part("String analyzer", "name", {"Speed": "1"})), "no supported property 'Speed'"),
        (job(part("Create CSV file", "name,Column to be sorted on:name", {"File": "a.csv"})), "no supported input 'Column to be sorted on'"),
        (job(part("Tokenizer", "name", {"Token target": "CELLS"}, "x")), "no supported value 'CELLS'"),
        (job(part("Max rows", "name", {"Max rows": "many"}, on="VALID")), "takes a whole number"),
        (job(part("Value matcher", "name")), "needs the property 'Expected values'"),
        (job(part("String analyzer", "nmae")), "Did you mean 'name'"),
        (job(part("String analyzer", "name", requires="x")), "no outcome 'x'"),
        (job(part("Concatenator", "a", out="b"), part("Concatenator", "b", out="a")), "in a circle"),
        (job(part("String analyzer", "=#{pay + 1}")), r"#\{pay \+ 1\} is not supported"),
        (job(DATE), "no analyzer"),
        (job(columns={"a": "people.cty"}), "Did you mean 'city'"),
        (job(columns={"a": "tows.town"}, datastore="db"), "Did you mean 'towns'"),
        (job(datastore="mongo"), "<mongodb-datastore> is not supported"),
        (job(datastore="java"), "jdbc:hsqldb URL is not supported(?!.*hush)"),
        (job(part("Create CSV file", "name", {"File": "people.csv", "Overwrite file if exists": "true"})), "also an input"),
        ("<job>\n<source></job>", "line 2: This is not valid XML"),
        ('<!DOCTYPE job [<!ENTITY a "b">]><job>&a;</job>', "declares an XML entity"),
        (CONF, "not with <job>"),
    ],
    ids=lambda value: value[:30],
)  # fmt: skip
def test_refusals_name_the_cause(xml, words):
    with pytest.raises(assay.AssayError, match=words):
        run(xml.replace("<analysis>", "<analysis>" + write("name")) if "no analyzer" not in words else xml)
    assert not Path("new/out.csv").exists()


def test_each_datastore_is_as_strict_as_it_says_also_once_converted():
    Path("conf.xml").write_text(CONF.replace("<filename>bare.txt</filename>", "<filename>bare.txt</filename><fail-on-inconsistencies>false</fail-on-inconsistencies>"))  # fmt: skip
    Path("people.csv").write_text(PEOPLE + "a,b,c,d,e,f,g\n")
    values = {"Datastore": "people", "Table name": "people.csv", "Condition columns": "[name]", "Output columns": "[city]"}  # fmt: skip
    properties = "".join(f'<property name="{name}" value="{value}"/>' for name, value in values.items())
    Path(
        "job.xml"
    ).write_text(f"""<job><source><data-context ref="bare file"/><columns><column id="a" path="A"/></columns></source>
<transformation><transformer><descriptor ref="Table lookup"/><properties>{properties}</properties><input ref="a"/><output id="v"/></transformer></transformation>
<analysis><analyzer><descriptor ref="Value distribution"/><input ref="v"/></analyzer></analysis></job>""")
    converted = CliRunner().invoke(convert, ["job.xml", "--conf", "conf.xml"]).stdout
    assert converted.count("max_malformed: 0") == 1
    Path("job.yaml").write_text(converted)
    with pytest.raises(assay.AssayError, match="people has 1 malformed row"):
        assay.run("job.yaml")


def test_a_malformed_row_fails_the_job():
    Path("people.csv").write_text(PEOPLE + "a,b,c,d,e,f,g\n")
    with pytest.raises(assay.AssayError, match=r"1 malformed row, on line 6.*<fail-on-inconsistencies>"):
        run(job(part("String analyzer", "name")))


def test_a_lenient_datastore_keeps_every_row_and_backslash():
    Path("people.csv").write_text(PEOPLE + "C:\\tmp\\,b\n1,2,3,4,5,6\n")
    Path("p.properties").write_text("datastoreCatalog.people.failOnInconsistencies=false")
    Path("job.xml").write_text(job(write("name,pay", Escape_char="<null>")))
    done = CliRunner().invoke(datacleaner, ["-job", "job.xml", "-properties", "p.properties"])
    assert written()[-2:] == ["C:\\tmp\\|", "1|5"]
    assert "lines: 6, 7" in done.stderr


def test_a_file_with_no_header_is_written_with_one():
    run(job(write("a", Include_header="true"), columns={"a": "B"}, datastore="bare file"))
    assert written() == ["B", "b", "c"]


def test_the_result_replaces_no_input():
    with pytest.raises(assay.AssayError, match="also an input"):
        run(job(part("String analyzer", "name")), "-of", "people.csv")


@pytest.mark.parametrize(
    ("jdbc", "private", "public"),
    [
        ("jdbc:postgresql://h:1/d?sslmode=require&prepareThreshold=0", "postgresql://u:p%40@h:1/d?sslmode=require", "postgresql://u@h:1/d?sslmode=require"),
        ("jdbc:postgresql:d?user=v&password=q", "postgresql://v:q@localhost/d", "postgresql://v@localhost/d"),
        ("jdbc:mysql://h/d?useSSL=false", "mysql://u:p%40@h/d", "mysql://u@h/d"),
    ],
)  # fmt: skip
def test_jdbc_urls(jdbc, private, public):
    assert database_url(jdbc, "u", "p@", Path) == DatastoreUrl(private, public)


@pytest.mark.parametrize(("server", "variable"), [("postgres", "PGPASSWORD"), ("mariadb", "MYSQL_PWD")])
def test_a_converted_job_holds_no_password(server, variable, request, monkeypatch):
    database = request.getfixturevalue(server)
    database.run("create table t (n integer)", "insert into t values (1), (2), (null)")
    Path("conf.xml").write_text(f"""<configuration><datastore-catalog><jdbc-datastore name="db">
        <url>jdbc:{database.scheme}://127.0.0.1:{database.port}/{database.name}</url>
        <username>owner</username><password>{PASSWORD}</password></jdbc-datastore></datastore-catalog></configuration>""")
    xml = job(part("Number analyzer", "n"), columns={"n": "T.N"}, datastore="db")
    assert "Mean 1.5" in " ".join(run(xml).split())
    Path("job.yaml").write_text(converted := command("job.xml", program=convert))
    assert PASSWORD[:4] not in converted + run(xml, "-ot", "HTML")
    monkeypatch.setenv(variable, PASSWORD)
    assert ["Mean", 1.5] in assay.run("job.yaml").results[0].tabulations[0].rows


def test_the_installed_command():
    program = Path(ASSAY).with_name("datacleaner")
    usage, failed = (
        subprocess.run([program, *more], capture_output=True, text=True) for more in ([], ["-job", "no.xml"])
    )
    assert (usage.returncode, failed.returncode) == (0, 2)
    assert "--table-name" in usage.stdout
    assert failed.stderr.startswith("datacleaner: Cannot read no.xml")


def test_the_manual_is_current():
    manual = (ROOT / "docs/datacleaner.md").read_text(encoding="utf-8")
    assert manual.endswith(listings.markdown()), "Run `make docs`."
    assert [flag for option in datacleaner.params for flag in option.opts if f"`{flag}" not in manual] == []
