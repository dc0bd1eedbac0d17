import pyarrow as pa
import pyarrow.parquet
import pytest
from reading import read_all, read_one

from assay import AssayError
from assay.sources import parse_sample


@pytest.fixture
def folder(tmp_path):
    for name in ("a.csv", "B.CSV", "it's [1].csv", "deep/a.csv", ".hidden.csv", "notes.md", "log.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x,y\n1,2\n")
    return tmp_path


def test_folders_and_patterns(folder):
    assert list(read_all(folder)) == ["B", "a", "it's [1]"]
    assert list(read_all(folder / "it's [1].csv")) == ["it's [1]"]
    assert list(read_all(folder / "*.txt")) == ["log"]
    assert list(read_all(folder / "**" / "a.csv")) == [f"{folder.name}/a.csv", "deep/a.csv"]
    assert list(read_all(folder, tables=("b", "it's [1]"))) == ["B", "it's [1]"]


def test_what_is_not_there_is_named(folder):
    with pytest.raises(AssayError, match=r"no file or folder .*nope\.csv"):
        read_all(folder / "nope.csv")
    with pytest.raises(AssayError, match="No file matches"):
        read_all(folder / "*.xlsx")
    with pytest.raises(AssayError, match="Did you mean"):
        read_all(folder, tables=("its [1]",))
    with pytest.raises(AssayError) as error:
        read_all("host=db user=me password=hunter2")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    "sample", ["sequential,70000", "every_nth,9000,7", "every_nth,9,99999", "random,500", "random,900,.333%"]
)
def test_samples_do_not_depend_on_the_format(tmp_path, sample):
    numbers = [str(number) for number in range(1, 150_001)]
    (tmp_path / "t.csv").write_text("n\n" + "\n".join(numbers))
    pa.parquet.write_table(pa.table({"n": numbers}), tmp_path / "t.parquet", row_group_size=40_000)
    asked = parse_sample(sample, seed=3)
    from_csv, from_parquet = (read_one(tmp_path / name, sample=asked).columns["n"] for name in ("t.csv", "t.parquet"))
    assert from_csv == from_parquet
    if asked.method == "random":
        assert from_csv == sorted(set(from_csv), key=int)
        assert len(from_csv) == 500
        assert 65_000 < sum(map(int, from_csv)) / 500 < 85_000
    else:
        step = asked.step or 1
        assert from_csv == numbers[step - 1 :: step][: asked.size]


@pytest.mark.parametrize("text", ["random", "random,0", "random,5,101%", "every_nth,5", "first,5", "sequential,x"])
def test_bad_samples(text):
    with pytest.raises(AssayError, match="--sample takes"):
        parse_sample(text)


def test_a_folder_names_the_tables_in_its_subfolders(tmp_path):
    (tmp_path / "sales/people/_delta_log").mkdir(parents=True)
    (tmp_path / "sales/_own").mkdir()
    for name in ("sales/_own/state.json", "sales/towns.csv"):
        (tmp_path / name).write_text("x")
    with pytest.raises(AssayError, match=r"do: sales/people, sales/towns.csv. Add one .* as in /.*/sales/people.$"):
        read_all(tmp_path)
