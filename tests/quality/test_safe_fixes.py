"""`fix` changes what is surely wrong, and nothing else."""

import csv
import gzip
import io

import pytest
from flagging import flag, flag_column
from hypothesis import given, settings
from hypothesis import strategies as st

import assay
from assay.sources import text as text_module

TOWNS = ["Leeds", "York", "Köln"] * 10


def fixed(cells, name="x"):
    return flag_column(cells, name).fixed[name].to_pylist()


@pytest.mark.parametrize(
    ("usual", "slips", "others"),
    [
        (
            "diabetes dysphagia abduction",
            "diabtes diabeets dibaetes dysphagai abduciton abdcution dyspahgia",
            "dysphasia adduction",
        ),
        ("black white", "blakc bllack blacj blaxk blwck", "blank block"),
        ("nitrate sulfate chloride", "ntirate nitarte sulafte chlroide chloirde", "nitrite sulfite"),
        ("Schlüssel Schrauben Zangen", "Schlüsesl Schlsüsel Scrhauben Schraubne Zanegn Schruaben", "Schüssel Zungen"),
        # The word lists lack both, so they cannot tell.
        ("zorblatine diabetes", "diabtes diabeets dibaetes diaebtes diabetrs", "zorblatone"),
    ],
)
def test_slips_are_mended_but_no_word_becomes_another(usual, slips, others):
    usual, slips, others = usual.split(), slips.split(), others.split()
    cells = fixed([*others, *slips, *usual * 100])
    assert cells[: len(others)] == others
    assert sum(cell in usual for cell in cells[len(others) :][: len(slips)]) >= 4


@pytest.mark.parametrize(
    ("name", "usual", "odd"),
    [
        ("currency", ["EUR", "USD", "GBP"], "GBp"),
        ("currency", ["EUR", "USD", "GBp"], "GBP"),
        ("speed", ["Mbps", "Gbps"], "MBps"),
        ("x", ["polish", "wax"], "Polish"),
        ("x", ["turkey", "beef"], "Turkey"),
        ("x", ["March", "Holiday"], "march"),
        ("gene", ["ACTB", "GAPDH"], "Actb"),
    ],
)
def test_capitals_that_may_carry_meaning_stay(name, usual, odd):
    assert fixed([odd, *usual * 50], name)[0] == odd


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("surname", ["NULL", "SMITH", "JONES"]),
        ("ticker", ["NULL", "AAPL", "MSFT", "", ""]),
        ("answer", ["N/A", "Y", "N", "", "Y", "N"]),
        ("answer", ["N/A", "Y", "N", "Y", "N"]),
        ("dose", ["N/A", "1.5", "2", "", "4"]),
    ],
)
def test_a_word_that_may_be_a_value_is_not_emptied(name, cells):
    assert fixed(cells, name) == cells


def test_a_spelling_of_null_among_numbers_is_emptied():
    assert fixed(["N/A", "1.5", "NULL", "2", "3", "4"]) == [None, "1.5", None, "2", "3", "4"]


def test_secrets_are_never_touched():
    passwords = ["x9Kq2 ", "null", "HUNTER2X", "Ã©tÃ©99", *["hunter2x"] * 40]
    links = ["postgresql://app:s3cret@db/x ", " plain", *(f"note {n}" for n in range(42))]
    found = flag({"n": range(44), "password": passwords, "link": links})
    assert found.fixed["password"].to_pylist() == passwords
    assert found.fixed["link"].to_pylist()[:2] == [links[0], "plain"]
    assert "password" not in {cell["column"] for cell in found.cells}


def fixed_file(folder, content, name="t.csv", to="out.csv", **options):
    (folder / name).write_bytes(content)
    assay.fix(folder / name, folder / to, **options)
    return (folder / to).read_bytes()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("", "cp1252"), ("\ufeff", "utf-16-be"), ("\ufeff", "utf-16-le")],
)
def test_only_the_mended_cells_of_a_file_differ(tmp_path, mark, encoding, end):
    def content(second, last):
        rows = [f'"{n:05}";{town};"a ""b""{end}c"' for n, town in enumerate([TOWNS[0], second, *TOWNS, last])]
        lines = ["Towns of 2024", "", "zip;town;note", *rows[:9], ";;", *rows[9:], "", "Source: a survey"]
        return (mark + end.join(lines)).encode(encoding)

    assert fixed_file(tmp_path, content("York ", '"KÖLN"')) == content("York", '"Köln"')


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("{n}, {town}, x", "t.csv"),
        ('{n},{town},"a \\"b\\", c"', "t.csv"),
        ('{n},pipe 6",{town}', "t.csv"),
        ("{n}\t{town}\t", "t.tsv"),
        ("{n},x,{town}", "t.txt"),
    ],
)
def test_each_dialect_is_kept(tmp_path, line, name):
    def content(odd):
        header = line.format(n="id", town="town").replace('pipe 6"', "part").replace('"a \\"b\\", c"', "note")
        return "".join(
            f"{each}\n" for each in [header, *(line.format(n=n, town=town) for n, town in enumerate([odd, *TOWNS]))]
        ).encode()

    assert fixed_file(tmp_path, content("LEEDS"), name, "out.tsv" if name == "t.tsv" else "out.csv") == content("Leeds")


def test_a_lone_column_keeps_the_row_of_an_emptied_cell(tmp_path):
    assert fixed_file(tmp_path, b"n\n1\nNULL\n3\n4\n") == b'n\n1\n""\n3\n4\n'


def test_malformed_rows_are_left_out_only_as_far_as_allowed(tmp_path):
    rows = [f"{n},{town}\r\n" for n, town in enumerate(TOWNS)]
    content = "".join(["id,town\r\n", *rows[:5], '99,"two\r\nlines",extra\r\n', *rows[5:]]).encode()
    with pytest.raises(assay.AssayError, match="--max-malformed 1"):
        fixed_file(tmp_path, content)
    assert fixed_file(tmp_path, content, max_malformed=1) == "".join(["id,town\r\n", *rows]).encode()


def test_a_suggestion_that_the_encoding_lacks_is_left(tmp_path):
    def content(second):
        return "".join(f"{n},{town}\n" for n, town in enumerate(["DvoÅ™ak", second, *TOWNS])).encode("cp1252")

    assert fixed_file(tmp_path, content("MÃ¼nchen"), encoding="cp1252", header=False) == content("München")


def test_a_character_with_two_spellings_keeps_its_own_in_untouched_rows(tmp_path):
    def content(second):
        towns = [b"\xfb\xfc", second.encode("cp932"), b"\xee\xe0", *["東京".encode("cp932")] * 20]
        return b"id,town\n" + b"".join(b"%d,%b\n" % row for row in enumerate(towns))

    assert fixed_file(tmp_path, content("東京 "), encoding="cp932") == content("東京")


def test_a_compressed_file_is_copied_as_its_output_is_named(tmp_path):
    content = b'"id","town"\r\n"1","Leeds"\r\n"2","York"'
    assert fixed_file(tmp_path, gzip.compress(content), "t.csv.gz") == content
    assert gzip.decompress(fixed_file(tmp_path, content, to="out.csv.gz")) == content


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(st.text('ab ,"\n', max_size=6).map(lambda text: f"x{text}y"), st.booleans()), min_size=3, max_size=9
    ),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_the_file_is_what_a_csv_writer_makes_of_the_mended_rows(tmp_path_factory, notes, quoting, end):
    def content(odd):
        rows = [[n, "plain", "Houston"] for n in range(400)]
        for n, (note, is_wrong) in enumerate(notes):
            rows[40 * n + 7][1:] = note.replace("  ", " "), odd if is_wrong else "Houston"
        csv.writer(file := io.StringIO(), quoting=quoting, lineterminator=end).writerows(
            [["id", "note", "city"], *rows]
        )
        return file.getvalue().encode()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_module, "CHUNK_BYTES", 700)
        assert fixed_file(tmp_path_factory.mktemp("fix"), content("HOUSTON")) == content("Houston")


STREETS = ["Broadway", "Atlantic Avenue", "Northern Boulevard", "Köln Street"] * 100


@pytest.mark.parametrize("pad", ["{:<24}", "{:>24}", " {}"])
@pytest.mark.parametrize(
    ("usual", "wrong", "right"),
    [
        (STREETS, ["Braodway", "Broadwya", "Brooadway", "Brodway", "Broadwway"], ["Broadway"] * 5),
        (STREETS, ["ATLANTIC AVENUE", "KÃ¶ln Street"], ["Atlantic Avenue", "Köln Street"]),
        ([f"{n} kg" for n in range(10, 90)], ["12 kilos"], ["12 kg"]),
        ([f"2024-03-{n}" for n in range(10, 30)] * 3, ["2024/03/15"], ["2024-03-15"]),
    ],
)
def test_a_mended_cell_equals_its_twins_in_a_padded_column(usual, wrong, right, pad):
    assert fixed([*map(pad.format, wrong + usual)]) == [*map(pad.format, right + usual)]


def test_a_new_value_keeps_the_spaces_of_its_cell_in_a_padded_column():
    assert fixed([" 7 kilos", *(f" {n} kg" for n in range(10, 90))])[0] == " 7 kg"


def test_a_twin_is_suggested_without_its_stray_spaces():
    assert fixed(["LONDON", *["London "] * 5, *TOWNS * 10])[:6] == ["London"] * 6


@pytest.mark.parametrize(
    ("usual", "cut", "whole"),
    [
        (["New York", "York", "York Minster"] * 20, "New ", "York "),
        (
            [f"2024-03-{day} {hour}:30" for day in (14, 15) for hour in range(10, 24)],
            "2024-03-14 ",
            "2024-03-16 10:30 ",
        ),
    ],
)
def test_a_value_that_was_cut_short_is_not_trimmed(usual, cut, whole):
    assert fixed([cut, whole, *usual])[:2] == [cut, whole.strip()]


def test_no_slip_is_mended_into_another_slip():
    slips = ["Nihgt", "Nigth", "Nighht", "Niight", "Ngiht", "Nightt"]
    cells = fixed(["aaDy", *["aDy"] * 4, *slips, *["Day", "Night"] * 300])
    assert cells[0] != "aDy"
    assert "Night" in cells[5:11]
