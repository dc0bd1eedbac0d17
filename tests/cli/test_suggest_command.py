from commands import assay


def test_a_warning_in_the_file_is_printed_too(tmp_path):
    (tmp_path / "good.csv").write_text("a,b\n1,2\n3,4\n")
    (tmp_path / "torn.csv").write_text("a,b\n1,2\n3,4\n5,6,7\n8,9\n10,11\n")
    warning = (
        "Warning: this table fails the check as it is. It has 1 malformed row, on line 4. "
        "No rule can allow them: mend the file."
    )

    def said(source):
        return assay("suggest", source, "-o", tmp_path / "rules.yaml").stderr.splitlines()[1:]

    assert said(tmp_path / "torn.csv") == [warning]
    assert said(tmp_path / "*.csv") == [f"torn: {warning}"]
