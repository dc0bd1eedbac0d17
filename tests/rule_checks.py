"""Evaluates a rules file on a table, as `assay check` does."""

from dataclasses import dataclass

from assay.api.rules import load_rules
from assay.engine import open_engine
from assay.profiling.model import ProfileOptions
from assay.profiling.table import study_columns
from assay.progress import silent
from assay.quality.rules import evaluate
from assay.sources import ReadContext, ReadOptions, find_all, load

TEN = "1|2|3|4|5|6|7|8|9|10"
ROW_CASES = [
    ("required: a", "x|| |N/A|y", [2, 3, 4]),
    ("required: A", "NA|DE|FR", []),
    ("unique: a, match_nulls: true", "x||y|", [2, 4]),
    ("check: a is not null", "1||n/a|oops|2", [2, 3]),
    ("check: a > 0", "1|-1||oops|N/A|9|10| 3 ", [2, 4]),
    ("check: a > 9", "x|y|z|10|9|w", [1, 2, 3, 5, 6]),
    ("check: a > 0", "||", []),
    ("check: a <= 12", "01|02|13", [3]),
    ("check: a > 20240101", "20240101|20240102", [1]),
    ("check: a > 1000", "$1,200.50|$999.00", [2]),
    ("check: a <> 9007199254740992", "9007199254740992|9007199254740993", [1]),
    ("check: a + 0.2 = 0.3", "0.1|0.11", [2]),
    ("check: a * a > 0", "9999999999.25|0.00", [2]),
    ("check: a * a > 0", "99999999999|0", [2]),
    ("check: a * a * a < 1", "0.30000000000000004|1.5", [2]),
    ("check: length(a) = 3", "100|1.0|10", [3]),
    ("check: a <> 'unknown'", "1|unknown|2|3", [2]),
    ("check: a >= '2024-02-01'", "31/01/2024|01/02/2024|soon|later|x", [1, 3, 4, 5]),
    ("check: year(a) = 2024", "2024-01-01|2023-12-31T23:00:00-02:00|2023-01-01", [3]),
    ("check: a", "yes|no|maybe|yes|", [2, 3]),
    ("check: a", "1|0|2", [2, 3]),
    ("check: a::int < 3", "1|3|x", [2, 3]),
    ("check: a > n", "5|1|x|y|10|20", [2, 3, 4]),
    ("check: a > lag(a) over (order by n), where: n <> 2", "1|9|3|2", [4]),
    ("check: a > 0, where: n > 1", "-1|-1|1", [2]),
    ("check: n > 2, where: a > 0", "1|0|x|1", [1, 3]),
    ("check: a is not null, as_stored: true", "x|| |N/A", [2]),
    ("check: length(trim(a)) > 0, as_stored: true", "x| |", [2]),
    ("check: a = 'none' or a > 0, as_stored: true", "1|none|0", [3]),
    ("check: known or n = 4, lookups: {known: {column: a, references: {column: n}}}", "2|9||9|1.0", [2, 3]),
    ("column: a, min: 0, max: 1.5", "0|1.5|1.51|-0.1|x|", [3, 4, 5]),
    ("column: a, above: 0, below: 2", "0|1|2", [1, 3]),
    ("column: a, max: 2024-01-31", "2024-01-31 23:59:59|2024-02-01 00:00:00", [2]),
    ("column: a, max: '2024-01-31T12:00:00+02:00'", "2024-01-31 10:00:00|2024-01-31 10:00:01", [2]),
    ("column: a, min: '09:00'", "8:59|9:00|1:00 pm", [1]),
    ("column: a, in: [NO, SE]", "NO|SE|no| SE||N/A", [3, 4, 6]),
    ("column: a, in: [010, 007]", "010|007|7", [3]),
    ("column: a, in: [1, 2.50, X]", "1.0|2.5|3|X|Y|1|1", [3, 5]),
    ("column: a, in: [true]", "yes|no|TRUE", [2]),
    ("column: a, in: [2024-01-31]", "31.01.2024|30.01.2024", [2]),
    ('column: a, in: ["it\'s"]', "it's|its", [2]),
    ("column: a, not_in: [0, N/A]", "1|0.0|N/A||2|3", [2, 3]),
    (r"column: a, matches: '\d{2}|x'", "12|123|x|ax||1.0", [2, 4, 6]),
    ("column: a, length: 2", "éü|abc|", [2]),
    ("column: a, length: {min: 2}", "1|10", [1]),
    ("column: a, type: integer", "1|1.0|1.5|x||007", [3, 4]),
    ("column: a, type: decimal", "a|b|1e3", [1, 2]),
    ("column: a, type: date", "2024-02-29|2023-02-29|2024-01-01 10:00:00", [2, 3]),
    ("column: a, type: date", "01/02/2024|03/04/2024", []),
    ("column: a, class: email", "a@example.org|b.example.org|", [2]),
    ("unique: a", "1|1.0|2|||N/A|N/A", [1, 2]),
    ("unique: a", "007|7|07", []),
    ("unique: a", f"{TEN}|A17|{TEN.replace('|', '00|')}00|B|B", [22, 23]),
    ("unique: a", f"{'9' * 45}|{'9' * 44}8", []),
    ("unique: a", "01/02/2024|1/2/2024|03/04/2024", [1, 2]),
    ("unique: a, where: n > 1", "x|x|y|y", [3, 4]),
    ("unique: [a, n]", "x|x", []),
    ("column: a, references: {column: n}", "2|1.0|9|", [3]),
]
"""A rule, the cells of its column `a`, and the rows that fail. The column `n` numbers the rows."""


@dataclass
class Outcome:
    rules: list
    metrics: list
    failures: list
    """The failing rows of each rule."""


def outcome_of(folder, source, rules, *, profiled=False, memory=None, **options):
    """`source` is a table, a path, or the text of a CSV file."""
    if isinstance(source, str):
        (folder / "t.csv").write_text(source, encoding="utf-8")
        source = folder / "t.csv"
    (path := folder / "rules.yaml").write_text(rules, encoding="utf-8")
    rule_set = load_rules(path)
    with open_engine(memory=memory) as engine:
        context = ReadContext(engine, ReadOptions(**options), silent)
        (found,) = find_all([source], context)
        table_rules = rule_set.for_tables([found.name], context.options.tables)[found.name]
        loaded = load(found, context, table_rules.validate)
        studies = study_columns(loaded, context, ProfileOptions(), loaded.table.names) if profiled else ()
        evaluation = evaluate(table_rules, loaded, context, {each.profile.name: each.typing for each in studies})
        pairs = [tuple(pair.values()) for batch in evaluation.failures().stream() for pair in batch.to_pylist()]
    assert pairs == sorted(pairs)
    failures = [[row for row, rule in pairs if rule == index] for index in range(len(evaluation.rules))]
    return Outcome(evaluation.rules, evaluation.metrics, failures)


def csv_of(**columns):
    """Each column is its cells with | between them."""
    rows = zip(*(cells.split("|") for cells in columns.values()), strict=True)
    lines = [",".join([str(number), *(f'"{cell}"' for cell in row)]) for number, row in enumerate(rows, 1)]
    return "\n".join([",".join(["n", *columns]), *lines, ""])
