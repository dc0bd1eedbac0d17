"""Splink, configured by hand for the columns of people.py. Runs in an environment that has Splink."""

import argparse
from pathlib import Path

import duckdb
import splink.comparison_level_library as level
from pairwise import f1
from splink import DuckDBAPI, Linker, SettingsCreator, block_on
from splink.comparison_library import CustomComparison, ExactMatch, LevenshteinAtThresholds

WEIGHTS = range(4, 19)
CLEAN = r"""
SELECT id::INTEGER AS unique_id, gender, postcode, lower(city) AS city,
    lower(rtrim(first_name, '.')) AS first_name,
    lower(last_name) AS last_name,
    nullif(birth_date, '1900-01-01') AS birth_date,
    nullif(nullif(lower(street), 'unknown'), 'n/a').replace(' street', ' st').replace(' road', ' rd')
        .replace(' avenue', ' ave').replace(' drive', ' dr').replace(' lane', ' ln').replace(' court', ' ct') AS street,
    nullif(nullif(right(regexp_replace(phone, '\D', '', 'g'), 10), '0000000000'), '9999999999') AS phone,
    nullif(nullif(lower(email), 'none@example.com'), 'n/a') AS email,
    nullif(nullif(national_id, '000-00-0000'), '999-99-9999') AS national_id
FROM source
"""
BLOCKS = [
    block_on("national_id"),
    block_on("email"),
    block_on("phone"),
    block_on("street", "postcode"),
    block_on("last_name", "birth_date"),
    block_on("first_name", "birth_date"),
    block_on("postcode", "birth_date"),
    block_on("first_name", "last_name", "city"),
]


def exact(column):
    return level.ExactMatchLevel(column, term_frequency_adjustments=True)


def compared(column, *levels):
    return CustomComparison([level.NullLevel(column), *levels, level.ElseLevel()], column)


def name(column, other, *levels):
    swapped = level.ColumnsReversedLevel(column, other)
    close = level.JaroWinklerLevel(column, 0.9)
    return compared(column, exact(column), swapped, close, *levels)


def household():
    """Address, phone and email are one comparison: counted apart, they outweigh all that tells relatives apart."""
    address = level.And(
        level.CustomLevel("postcode_l = postcode_r OR city_l = city_r"), level.JaroWinklerLevel("street", 0.95)
    )
    levels = [
        level.And(*map(level.NullLevel, ("street", "postcode", "city", "phone", "email"))),
        level.ExactMatchLevel("email"),
        level.Or(level.ExactMatchLevel("phone"), address),
        level.Or(level.ExactMatchLevel("street"), level.LevenshteinLevel("phone", 1)),
        exact("postcode"),
        exact("city"),
        level.ElseLevel(),
    ]
    return CustomComparison(levels, "household")


def comparisons():
    """DuckDB's Damerau-Levenshtein distance is left out, as it would take most of the time."""
    same_initial = "first_name_l[1] = first_name_r[1]"
    day_for_month = "birth_date_l = birth_date_r[:5] || birth_date_r[9:] || birth_date_r[5:7]"
    return [
        name(
            "first_name",
            "last_name",
            level.CustomLevel(f"{same_initial} AND least(length(first_name_l), length(first_name_r)) = 1"),
            level.CustomLevel("contains(first_name_l, first_name_r) OR contains(first_name_r, first_name_l)"),
            level.JaroWinklerLevel("first_name", 0.8),
            level.CustomLevel(same_initial),
        ),
        name("last_name", "first_name", level.JaroWinklerLevel("last_name", 0.8)),
        ExactMatch("gender"),
        compared(
            "birth_date",
            exact("birth_date"),
            level.CustomLevel(day_for_month),
            level.LevenshteinLevel("birth_date", 1),
            level.LevenshteinLevel("birth_date", 2),
        ),
        household(),
        LevenshteinAtThresholds("national_id", 1),
    ]


def trained(database):
    settings = SettingsCreator(
        link_type="dedupe_only",
        comparisons=comparisons(),
        blocking_rules_to_generate_predictions=BLOCKS,
        retain_matching_columns=False,
    )
    database.execute(f"CREATE TABLE people AS {CLEAN}")
    linker = Linker(DuckDBAPI(database).register("people"), settings, log_level="ERROR")
    sure = [block_on("national_id"), block_on("first_name", "last_name", "birth_date")]
    linker.training.estimate_probability_two_random_records_match(sure, recall=0.5)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e7, seed=1)
    for rule in sure:
        linker.training.estimate_parameters_using_expectation_maximisation(rule, estimate_without_term_frequencies=True)
    return linker


def clustered(linker, pairs, weight):
    found = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, threshold_match_weight=weight)
    return f"""SELECT cluster_id AS entity_id, source.*
        FROM source JOIN {found.physical_name} ON unique_id = id::INTEGER ORDER BY source.rowid"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input")
    parser.add_argument("output")
    parser.add_argument("--weight", type=float, help="the threshold; without it, write the best one for column `truth`")
    arguments = parser.parse_args()

    database = duckdb.connect()
    database.read_csv(arguments.input, all_varchar=True).create("source")
    linker = trained(database)
    if arguments.weight is None:
        pairs = linker.inference.predict(threshold_match_weight=min(WEIGHTS))
        best = max(WEIGHTS, key=lambda weight: f1(database, clustered(linker, pairs, weight)))
        Path(arguments.output).write_text(str(best))
    else:
        pairs = linker.inference.predict(threshold_match_weight=arguments.weight)
        database.sql(clustered(linker, pairs, arguments.weight)).write_csv(arguments.output)


if __name__ == "__main__":
    main()
