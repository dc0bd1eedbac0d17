"""Which lines are titles, headers, units, rows and footnotes. In the tables below, ` / ` is a line break."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import read_one

import assay
from assay.sources.layout.header import find_header
from assay.sources.layout.rows import TextRow


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (path := tmp_path / "t.csv").write_text(content.replace(" / ", "\n") + "\n")
        return read_one(path, **options)

    return read


def cells_of(content):
    return [row for row in csv.reader(io.StringIO(content.replace(" / ", "\n"))) if row]


def rows_of(got):
    return [list(row.values()) for row in got.table.to_pylist()]


@pytest.mark.parametrize(
    "content",
    [
        "name,score,bonus / Ann,absent,absent / Bob,71,5 / Cy,64,3",
        "name,score,bonus / Ann,absent,sick / Di,absent,absent / Bob,71,5 / Cy,64,3 / Ed,5,5",
        "name,a,b,c / Ann,absent,sick,excused / Bob,71,5,1 / Cy,64,3,2",
        "score,bonus / absent,absent / 71,5 / 64,3",
        "score,bonus / absent,sick / 71,5 / 64,3",
        "name,score,bonus / ,absent,absent / Bob,71,5 / Cy,64,3",
        "name,score / ,absent / Bob,71 / Cy,64",
        "name,t1,t2 / Ann,DNF,DNS / Bob,71,5 / Cy,64,3",
        "name,rain,snow / Oslo,m,m / Rome,71,5 / Bern,64,3",
        "reading,maths,writing / ***,s,s / 370,390,358 / 577,755,592",
        "email,phone,born / refused,withheld,private / a@b.com,212-555-8834,2001-01-01 / c@b.com,,2001-01-02",
        "id,sent,paid / 3,pending,refused / 4,2024-01-01,2024-01-05 / 5,2024-01-02,2024-01-06",
        "day,a,b / pending,pending,pending / 2024-01-01,1,2 / 2024-01-02,3,4",
        "day,a,b / unknown,absent,sick / 2024-01-01,1,2 / 2024-01-02,3,4",
        "country,2020,2021 / A,2005,2010 / B,1999,2050",
        "name,, / Ann,absent,absent / Bob,71,5 / Cy,64,3",
        "pay,tax / [redacted],[redacted] / 71,5 / 64,3",
        "job,sent,paid / a,pending,pending / b,2024-01-01,2024-01-05 / c,2024-01-02,2024-01-06",
        "who,email,phone / Ann,refused,refused / Bo,bo@b.com,212-555-8834 / Cy,cy@c.com,512-555-9012",
        "id,,score / Ann,x,absent / Bob,y,71 / Cy,z,64 / Di,w,80",
        "id,,score,bonus / Ann,x,absent,sick / Bob,y,71,1 / Cy,z,64,2 / Di,w,80,3",
        ",score,bonus / Ann,absent,sick / Bob,71,5 / Cy,64,3",
        "name,score,bonus, / Ann,absent,sick,left / Bob,1,2,3 / Cy,4,5,6",
        "name,score,score / Ann,absent,absent / Bob,71,5 / Cy,64,3",
        "name,score,,, / Ann,absent,x,y,z / Bob,71,x,y,z / Cy,64,u,v,w",
        "id,name,,,, / Ann,a,b,c,d,e / Bob,f,g,h,i,j / Cy,k,l,m,n,o",
        "land,2023,2024 / NO,secret,withheld / SE,5.4,5.5 / DK,1.5,2.5",
        "name,score,bonus /  / Ann,absent,sick / Bob,71,5 / Cy,64,3",
        "name,score,bonus /  / Ann,absent,sick /  / Bob,71,5 /  / Cy,64,3",
        "name,1,2,3 / Ann,5,6,7 / Bob,8,9,4",
        "# of pets,owner / two,Ann / one,Bob / six,Cy",
        "Name:,Score: / Ann,absent / Bob,71 / Cy,64",
        "item,qty,price / oak,1,2 / pine,3,4 / Source: timber,,",
        "item,qty,price / oak,1,2 / pine,3,4 / *special,,",
        "title,year / Up,2009 / Jaws,1975 / Alien: Covenant,",
        "comment,stars / ok,3 / fine,4 / The parcel came late and it had been opened by someone on the way,",
        'item,note / oak,x / elm,y / pine,"two / lines" / Note: ash,',
        "id,name,town / 1,Ann,Rome / 2,Bob,Oslo / not known,,",
        "firm,city,staff / BP,London,70 / Eni,Rome,30 / Total,,90",
    ],
)
def test_the_first_line_is_the_header_and_every_other_a_row(read, content):
    got = read(content)
    assert (got.log.reading.header_line, rows_of(got)) == (1, cells_of(content)[1:])


@pytest.mark.parametrize(
    "content",
    [
        "Alice,Paris / Bob,Rome / Carol,Oslo",
        "1,Ann,absent / 2,Bob,71 / 3,Cy,64",
        "1,Ann,absent,sick / 2,Bob,71,1 / 3,Cy,64,2",
        "1,, / 2,Bob,71 / 3,Cy,64",
        "A001,Widget / A002,Gadget / A003,Thing",
        "# 1,red / # 2,blue / # 3,green",
        "owner,postgresql://app:hunter2x@db/shop / Bob,none / Cy,later",
        "1,Ann,,, / ?,BOB,x,y,z / 3,Cy,a,b,c / 4,Di,d,e,f",
        "Ann,2000 / Bob,350 / Carol,75",
        "Ann,71,5 / Bob,64,3 /  / Cy,absent,sick / Di,3,4 / Ed,5,6",
        "Main Street,red / Oak Street,blue / Elm Road,red",
    ],
)
def test_a_first_line_that_is_like_the_others_is_a_row(read, content):
    got = read(content)
    assert (got.log.reading.header_line, rows_of(got)) == (None, cells_of(content))
    assert "--header-row" in got.log.notes[0]


@pytest.mark.parametrize(
    ("content", "is_doubtful"),
    [
        ("Quince,Sour / Mango,Sweet / Lime,Tart", True),
        ("Zed,absent,absent / Bob,71,5 / Cy,64,3", True),
        ("Zed,, / Bob,71,5 / Cy,64,3", True),
        ("Acme Company,Sour / Mango,Sweet / Lime,Tart", True),
        ("First Name,Home Town / Bob,Rome / Carol,Oslo", False),
        ("Alice,absent / Bob,71 / Carol,64", True),
        ("Alice,2000,2010 / Bob,350,20 / Carol,75,1", True),
        ("Name,City / Bob,Rome / Carol,Oslo", False),
        ("fruit,taste / Mango,Sweet / Lime,Tart", False),
        ("Species,Wingspan / Kite,175 / Wren,15", False),
    ],
)
def test_a_header_that_is_only_a_convention_is_named(read, content, is_doubtful):
    got = read(content)
    assert (got.log.reading.header_line, ["--no-header" in note for note in got.log.notes]) == (1, [True] * is_doubtful)
    assert not read(content, header_row=1).log.notes
    assert rows_of(read(content, header_row=0)) == cells_of(content)


@pytest.mark.parametrize(
    ("above", "table"),
    [
        ("Meetings,,,", "Minister,Date,Organisation,Purpose / J Doe,Oct-23,Charity 1,Talk / ,,Guest 1,"),
        ("Contacts,,", "Fruit,Taste,Origin / Mango,Sweet,Goa / Lime,Tart,Fiji"),
        ("Customers,", "name,city / Ann,Rome / Bob,Oslo"),
        ("Sales report, March 2024", "item,qty / oak,1 / elm,2"),
        ("Report:,Staff,Unit:,,Owner:,HR / internal,,,,,draft", "Name,Team,Age,A,B,C / Ann,x,30,a,b,c / Bo,y,4,d,e,f"),
        ("Printed,2024-01-31,,", "name,city,team,role / Ann,Rome,a,b / Bob,Oslo,c,d"),
        ("Printed,2024-01-31", "name,city,team / Ann,Rome,a / Bob,Oslo,c"),
        ("Name,Ann / Branch,Leeds / ", "item,qty / oak,1 / elm,2"),
        ("EXTF,700,20,Names,3,20240301120000000", "Konto,Titel,Sprache / 1200,Bank,de / 1201,Kasse,de"),
        ("Balance,100 / ", "item,qty / oak,1 / elm,2"),
        ("1,2,3", "id,name,size / 7,Ann,2.5 / 8,Bo,3.5"),
    ],
)
def test_titles_are_no_header(read, above, table):
    got = read(f"{above} / {table}")
    assert [list(got.columns), *rows_of(got)] == cells_of(table)


@pytest.mark.parametrize(
    "units",
    [
        ",°C,mm",
        ",,mm",
        "Units,°C,mm",
        ",[Kelvin],[inches]",
        "text,m/s,kg/m2",
        "#loc,#indicator+temp,#indicator+rain",
    ],
)
def test_units_are_skipped_and_named(read, units):
    got = read(f"station,temp,rain / {units} / Oslo,1.5,3 / Rome,9.5,0")
    assert (rows_of(got), got.log.skipped.lines) == ([["Oslo", "1.5", "3"], ["Rome", "9.5", "0"]], [2])
    assert "Line 2" in got.log.notes[0]


@pytest.mark.parametrize(
    "above",
    [
        "Date,Level,Flow / ,metres,cumecs",
        "datetime,q,h / 20d,14n,14n",
        "Price,Close,Volume / Ticker,AAPL,AAPL / Date,,",
        "TIMESTAMP,BattV,AirT / TS,Volts,Deg C / ,Min,Avg",
        "StartDate,Progress,Q1 / Start Date,Progress,How old are you? / {startDate},{progress},{QID1}",
    ],
)
def test_a_row_of_words_that_lacks_the_date_of_every_other_row_describes_the_columns(read, above):
    body = " / ".join(f"2024-03-1{day},{day}.5,{day * 7}" for day in range(5))
    got = read(f"{above} / {body}")
    assert [list(got.columns), *rows_of(got)] == cells_of(above)[:1] + cells_of(body)
    assert ["units or descriptions" in note for note in got.log.notes] == [True]


@pytest.mark.parametrize(
    "content", ["score,bonus / absent,sick / 71,5 / 64,3", "id,Why? / ,Open answer / 11,It is slow / 15,Too dear"]
)
def test_a_first_row_of_words_that_stays_a_row_is_named(read, content):
    got = read(content)
    assert rows_of(got) == cells_of(content)[1:]
    assert "Line 2 has no number or date" in got.log.notes[0]


def test_numbers_between_spaces_need_no_header(read):
    lines = ["1.5 2.5 -0.3", "2.5 3.5 0.4", "3.5 1.5 -0.7"]
    assert rows_of(read(" / ".join(lines))) == [line.split() for line in lines]
    lines = ["1 234.5", "2 345.5", "3 456.5"]
    assert rows_of(read(" / ".join(lines))) == [[line] for line in lines]


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (
            "gene,Level,,,Change, / ,4 h,,24 h,4 h,24 h / ,Control,Low,High,Low,High",
            "gene,Level 4 h Control,Level 4 h Low,Level 24 h High,Change 4 h Low,Change 24 h High",
        ),
        (
            "State,Area,Burglary,,Robbery, / ,,Number,Rate,Number,Rate",
            "State,Area,Burglary Number,Burglary Rate,Robbery Number,Robbery Rate",
        ),
        (
            "Land,People,,GDP,, / ,2020,2021,2020,2021,2022",
            "Land,People 2020,People 2021,GDP 2020,GDP 2021,GDP 2022",
        ),
        (",2023,,,2024, / Region,Q1,Q2,Q3,Q1,Q2", "Region,2023 Q1,2023 Q2,2023 Q3,2024 Q1,2024 Q2"),
        ("Sales in 2024,,,,, / ,a,a,a,b,b / ,min,max,sd,min,max", "column_1,a min,a max,a sd,b min,b max"),
        ("Shop,a,b,Size,,d / ,,,Width,Height,", "Shop,a,b,Size Width,Size Height,d"),
    ],
)
def test_a_header_of_several_rows_names_every_column(read, header, names):
    body = "x,1.5,2.5,3.5,4.5,5.5 / y,6.5,7.5,8.5,9.5,0.5 / z,1.5,3.5,5.5,7.5,9.5"
    got = read(f"{header} / {body}")
    assert (",".join(got.columns), rows_of(got)) == (names, cells_of(body))


@pytest.mark.parametrize("days", [["1", "5"], ["Mon", "Fri"]])
def test_the_header_that_pandas_writes_for_two_levels_and_a_named_index(read, days):
    got = read(f",a,a,b / ,min,max,min / day,,, / {days[0]},2,3,4 / {days[1]},6,7,8")
    assert got.columns == {"day": days, "a min": ["2", "6"], "a max": ["3", "7"], "b min": ["4", "8"]}


@pytest.mark.parametrize("header", ["Species,Wingspan", "name,size"])
def test_joined_files_repeat_their_header(read, header):
    got = read(f"{header} / Kite,175 / Owl,95 / {header} / Wren,15")
    assert (",".join(got.columns), rows_of(got)) == (header, [["Kite", "175"], ["Owl", "95"], ["Wren", "15"]])


def test_merged_cells_say_which_rows_and_columns_a_name_spans():
    lines = ["Staff list,,,", "Who,Lives,,", ",North,South,Pet", "Ann,Yes,No,Cat", "Bob,No,Yes,Dog"]
    rows = [TextRow(number, line.split(",")) for number, line in enumerate(lines, 1)]
    header = find_header(rows, None, exact=False, merged=[((0, 0), (0, 3)), ((1, 0), (2, 0)), ((1, 1), (1, 2))])
    assert (header.names, header.lines) == (["Who", "Lives North", "Lives South", "Pet"], range(2, 4))


@pytest.mark.parametrize(
    ("table", "footer"),
    [
        ("item,qty / oak,1 / elm,2", " / Source: timber,"),
        ("item,qty / oak,1 / elm,2", "Source: timber"),
        ("item,qty / oak,1 / elm,2", "Note: the figures for the last year are provisional and may change,"),
        ("item,qty / **oak**,1 / elm,2", "Note: the figures for the last year are provisional and may change,"),
        ("id,item / 1,oak / 2,elm", "Source: timber,"),
        ("land,n / AT,1 / BE,2 / CH,3 / DE,4 / ES,5", "Source: Eurostat,"),
        ("firm,city,staff / BP,London,70 / Eni,Rome,30", "Total,,100"),
        ("firm,city,staff / BP,London,70 / Eni,Rome,30", "Total: all firms,,100"),
        ("qty,item / 1,oak / 2,elm", ",Note: the figures for the last year are provisional / ,and may change"),
        ("firm,city,staff / BP,London,70 / Eni,Rome,30", " / Source: annual reports,, / Total,,100"),
        ('firm,city,pay / BP,London,"1,070.5" / Eni,Rome,30', 'Total,,"1,100.5"'),
    ],
)
def test_footers_that_do_not_fit_their_columns_are_skipped(read, table, footer):
    got = read(f"{table} / {footer}")
    assert (rows_of(got), got.log.malformed.count) == (cells_of(table)[1:], 0)


COLUMNS = {
    "name": st.sampled_from(["Ann", "Bob Ray", "Cy", "de Vries", "Total"]),
    "score": st.integers(0, 3000).map(str),
    "paid": st.dates().map(str),
    "contact": st.sampled_from(["a@b.com", "c@d.org"]),
    "remark": st.sampled_from(["", "late", "Note: call back", "see the order"]),
}


@settings(max_examples=60)
@given(st.data())
def test_words_in_the_first_and_last_rows_lose_no_row(tmp_path_factory, data):
    names = ["name", *data.draw(st.lists(st.sampled_from(list(COLUMNS)[1:]), min_size=1, unique=True))]
    usual = st.tuples(*(COLUMNS[name] for name in names))
    odd = st.tuples(st.just("Di"), *(COLUMNS[name] | st.sampled_from(["absent", "pending", ""]) for name in names[1:]))
    rows = [*data.draw(st.lists(odd, max_size=3)), *data.draw(st.lists(usual, min_size=1, max_size=8)), data.draw(odd)]
    (path := tmp_path_factory.mktemp("csv") / "t.csv").write_text("".join(f"{','.join(r)}\n" for r in [names, *rows]))
    got = read_one(path)
    assert (list(got.columns), rows_of(got)) == (names, [list(row) for row in rows])


def _releases(ending):
    """Every third row has all of its five cells."""
    rows = [f"{n},name {n},2020-01-{n:02}" + (ending(n) if n % 3 else ",2030-01-01,long") for n in range(1, 16)]
    return " / ".join(["id,name,start,end,support", *rows])


def test_rows_that_leave_out_their_last_empty_cells_read_as_the_whole_rows_do(read):
    whole = read(_releases(lambda n: ",,"))
    short = read(_releases(lambda n: "," * (n % 3 - 1)) + " /  / Source: the archive")
    assert short.columns == whole.columns
    assert (short.log.malformed.count, short.log.skipped.lines) == (0, [17, 18])
    assert any("leave out their last cells" in note and "10 (lines: 2, 3, 5" in note for note in short.log.notes)


def test_a_short_row_is_fixed_in_its_place(tmp_path):
    text = _releases(lambda n: "").replace(" / ", "\n") + "\n"
    (tmp_path / "t.csv").write_text(text.replace("name 4,", "name 4 ,"))
    assay.fix(tmp_path / "t.csv", output=tmp_path / "fixed.csv")
    assert (tmp_path / "fixed.csv").read_text() == text.replace("2020-01-04", "2020-01-04,,")


@pytest.mark.parametrize(
    ("content", "malformed"),
    [
        (_releases(lambda n: "" if n < 6 else ",,"), 4),
        (_releases(lambda n: "").replace("4,name 4,", "4,"), 10),
        (_releases(lambda n: "").replace("long", "long,er", 1), 11),
        ("first,middle,last" + " / Ann,B,Lee / Bo,Ek" * 6, 6),
    ],
    ids=["too few", "a cell is out of place", "a row is too long", "nothing shows which cell is missing"],
)
def test_short_rows_are_malformed_without_evidence_of_a_habit(read, content, malformed):
    assert read(content).log.malformed.count == malformed
