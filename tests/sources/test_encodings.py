import subprocess
import sys

import pytest
from reading import read_one


def read_back(tmp_path, cells, encoding, plain_rows=0):
    lines = ["id;name", *["0;Kowalski"] * plain_rows, *(f"{number};{cell}" for number, cell in enumerate(cells))]
    (path := tmp_path / "t.csv").write_bytes("\r\n".join(lines).encode(encoding))
    got = read_one(path)
    assert path.read_bytes().decode(got.log.reading.encoding).splitlines() == lines
    return got.columns["name"][plain_rows:], got.log.notes


@pytest.mark.parametrize("plain_rows", [0, 500])
@pytest.mark.parametrize(
    ("encoding", "cells"),
    [
        ("cp1250", "Dvořák,Plzeň"),
        ("cp1250", "Małgorzata,Łódź"),
        ("iso8859-2", "Wiśniewski,Dąbrowa,Częstochowa"),
        ("cp1250", "Constanţa,Braşov,Bacău"),
        ("cp1250", "Győr,Pécs,Szűcs"),
        ("cp1254", "Yılmaz,Eskişehir,Muğla"),
        ("cp1253", "Αθήνα,Πάτρα,Άρτα"),
        ("iso8859-7", "Αθήνα,Πάτρα,Άρτα"),
        ("cp1251", "Москва,Казань"),
        ("cp1251", "МОСКВА,КАЗАНЬ"),
        ("cp1252", "JOSÉ,SÃO PAULO,MUÑOZ"),
        ("cp1255", "ירושלים,חיפה"),
        ("cp1256", "القاهرة,الرياض"),
        ("mac-roman", "München,Köln,Düsseldorf"),
        ("cp1252", "München,Köln,Düsseldorf"),
        ("cp1252", "Muñoz,Málaga,São Paulo"),
        ("cp1252", "Tromsø,Ålesund,Västerås"),
        ("cp1252", "it’s late,don’t call"),
        ("cp932", "東京,さいたま,ヨコハマ"),
        ("gb18030", "北京,上海,广州"),
        ("cp949", "서울,부산,인천"),
    ],
)
def test_code_pages_are_told_apart_and_named(tmp_path, encoding, cells, plain_rows):
    read, notes = read_back(tmp_path, cells.split(","), encoding, plain_rows)
    assert read == cells.split(",")
    assert "--encoding" in notes[0]


@pytest.mark.parametrize("plain_rows", [0, 500])
@pytest.mark.parametrize(
    "cell",
    [
        "it’s",
        "naïve",
        "Núñez",
        "España",
        "Cantù",
        "Niccolò Giosuè",
        "£5",
        "Price (£)",
        "£m",
        "5\xa0€",
        "20°C",
        "½ inch",
        "a – b",
        "café",
        "Peña",
        "±2",
    ],
)
def test_a_lone_sign_or_accent_is_western(tmp_path, cell, plain_rows):
    assert read_back(tmp_path, [cell], "cp1252", plain_rows)[0] == [cell]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_needs_no_note(tmp_path, encoding):
    assert read_back(tmp_path, ["Plzeň", "東京"], encoding) == (["Plzeň", "東京"], [])


def test_utf8_does_not_load_the_detector():
    code = (
        "import sys, assay.values.charsets as c; print(c.detect_encoding(b'caf\\xc3\\xa9'), 'chardet' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["utf-8", "False"]
