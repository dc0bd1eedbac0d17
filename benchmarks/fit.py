"""Fits the model that judges findings, from folders of NAME/dirty.csv and NAME/clean.csv.

It needs LightGBM: `pip install --group fit`. To ship a model, give `--to src/assay/quality/findings/fitted`. With
`--folds` it also prints the accuracy of each table of the first folder under a model that was fitted without it.
"""

import argparse
import contextlib
import functools
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import accuracy
import lightgbm
import numpy as np
from planting import read

from assay.engine import open_engine
from assay.progress import silent
from assay.quality.check import study_all
from assay.quality.findings import absent, guesses, judge, run
from assay.quality.findings.column import Column
from assay.quality.findings.comparisons.dissent import EVIDENCE, dissents
from assay.quality.findings.evidence.homes import Homes
from assay.quality.findings.evidence.lineup import Lineup
from assay.quality.findings.evidence.sampling import peers_of
from assay.sources import ReadContext, ReadOptions, find_all, load

DEPTH = 6
TREES = {"values": 250, "dissent": 80}
MOST_CASES = 150
"""Of the right cases of a column, and of its wrong ones, at most this many are kept. They weigh for the others."""
ERRORS_AT_PAR = 10
"""In a column with fewer errors each weighs more, and with more each weighs a little less."""
RISING = """near_times near_swarm twin_times home_times word_times odd_meant_zipf quartiles_away deciles_away gap
    widest_gap gap_to_third powers_away powers_to_spread pattern_near_times triple_surprise triples_unseen likeness
    rare_with_neighbour rare_words_near invalid_share odd_fluency odd_weight word_weight home_fellows
    ranges_away outside_away rare_with_swap word_swapped odd_swapped strength votes size"""
FALLING = """pattern_share outline_share length_share case_share decimals_share outline_run_share character_share
    triple_chance place_chance sign_share common_with_neighbour home_shared is_known_name uncommon_to_common
    dissent_rate own runner_up"""
"""The odds may only rise, or only fall, with these figures. That keeps the model from learning accidents."""


@dataclass(frozen=True)
class Cases:
    """What was measured in one column, and the truth about it."""

    pair: Path
    figures: dict
    wrong: np.ndarray
    """For each case, the share of its cells that are wrong."""
    weights: np.ndarray

    def thinned(self, times):
        """Keeps a sample, multiplies its weights by `times`, and lets no column outweigh many others."""
        r, kept, weights = np.random.default_rng(0), [], []
        for is_on_side in (self.wrong > 0.5, self.wrong <= 0.5):
            side = np.flatnonzero(is_on_side & (self.weights > 0))
            kept.append(r.permutation(side)[:MOST_CASES])
            weights.append(self.weights[kept[-1]] * len(side) / max(len(kept[-1]), 1))
        kept, weights = np.concatenate(kept), np.concatenate(weights)
        figures = {name: figure[kept] if np.ndim(figure) else figure for name, figure in self.figures.items()}
        wrong = self.wrong[kept]
        ratio = ERRORS_AT_PAR / max(weights @ wrong, 1)
        factor = max(ratio**0.5, ratio**0.25)
        return Cases(self.pair, figures, wrong, times * weights * np.where(wrong > 0.5, factor, min(factor, 1)))


@contextlib.contextmanager
def studied(path):
    with open_engine() as engine:
        context = ReadContext(engine, ReadOptions(), silent)
        (found,) = find_all([path], context)
        loaded = load(found, context)
        yield loaded, context, study_all(loaded, context)


def wrong_cells(pair, path):
    """Returns for each column the text of its wrong cells, by row."""
    columns = zip(*(zip(*read(each)[1:], strict=True) for each in (path, pair / "clean.csv")), strict=True)
    return [{n: a for n, (a, b) in enumerate(zip(*both, strict=True), 1) if a != b} for both in columns]


def stated(column):
    """Returns the values that break a fact. The model is never the judge of those."""
    suspects = (each.found for find in (*run.FIRST_DETECTORS, *run.LATER_DETECTORS) for each in find(column))
    batches = (found(column.values) if callable(found) else found for found in suspects)
    return {value for batch in batches for value in batch["value"].to_pylist()}


def value_cases(pair, path):
    with studied(path) as (loaded, _, studies):
        blanks = absent.blanks(studies, loaded.table.rows)
        columns = [Column(loaded.table, study, blanks[study.profile.name]) for study in studies]
        homes = Homes(columns)
        for column, wrong in zip(columns, wrong_cells(pair, path), strict=True):
            if not column.filled or column.study.mask.is_secret or (peers := peers_of(column)) is None:
                continue
            hearing = guesses.hear(Lineup(column, peers, len(peers)), [homes.measure])
            heard, cells, facts = peers.take(hearing.positions), Counter(wrong.values()), stated(column)
            shares = np.array([min(cells[value] / count, 1) for value, count in heard.pairs()])
            is_open = np.array([value not in facts for value in heard.text.to_pylist()], bool)
            yield Cases(pair, hearing.figures, shares, np.sqrt(heard.counts) * is_open)


def dissent_cases(pair, path):
    """Dissent depends on what was flagged before, so it is recorded during a whole search."""
    recorded = []

    def recording(engine, table, columns, _declared):
        found = dissents(engine, table, columns)
        recorded.extend((each.case, each.cells.to_arrow()) for each in found if not each.case.is_of_twins)
        return columns

    with studied(path) as (loaded, context, studies), mock.patch.object(run, "with_comparisons", recording):
        run.flag_cells(loaded.table, studies, context, duplicate_rows=0)
        wrong = dict(zip(loaded.table.names, wrong_cells(pair, path), strict=True))
    for case, cells in recorded:
        cells = cells.filter(cells["is_candidate"]).sort_by("row")
        is_wrong = np.isin(cells["row"].to_numpy(), list(wrong[case.accuser.dependent]))
        figures = {name: cells[name].to_numpy() for name in EVIDENCE}
        yield Cases(pair, figures, is_wrong.astype(float), np.ones(len(cells)))


def all_cases(cases_of, folders):
    """Measures each dirty table, and each clean one once. The fewer pairs a folder has, the more each weighs."""
    found, most = [], max(map(len, folders))
    for pairs in folders:
        weight = np.sqrt(most / len(pairs))
        cleans = {(pair / "clean.csv").read_bytes(): pair for pair in pairs}.values()
        for pair, name in [(pair, "dirty.csv") for pair in pairs] + [(pair, "clean.csv") for pair in cleans]:
            found += [each.thinned(weight) for each in cases_of(pair, pair / name)]
    return [each for each in found if len(each.wrong)]


def fitted(question, cases):
    if not cases:
        raise SystemExit(f"The tables, or those of a fold, hold no case for the model of {question}. Give more.")
    names = sorted({name for each in cases for name in each.figures})
    table = np.concatenate([judge.tabulated(each.figures, names, len(each.wrong)) for each in cases])
    wrong, weights = (np.concatenate([getattr(each, part) for each in cases]) for part in ("wrong", "weights"))
    settings = {
        "objective": "cross_entropy",
        "learning_rate": 0.1,
        "max_depth": DEPTH,
        "num_leaves": 40,
        "min_data_in_leaf": 40,
        "lambda_l2": 10,
        "feature_fraction": 0.4,
        "monotone_constraints": [(name in RISING.split()) - (name in FALLING.split()) for name in names],
        "num_threads": 1,
        "deterministic": True,
        "force_row_wise": True,
        "verbose": -1,
    }
    data = lightgbm.Dataset(table, wrong, weight=weights, params={"max_bin": 63, "verbose": -1})
    booster = lightgbm.train(settings, data, TREES[question])
    return as_arrays(names, [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]])


def as_arrays(names, roots):
    """Makes all trees equally deep. Below an early leaf, every case goes to the first child."""
    shape = len(roots), 2**DEPTH
    worth = np.zeros((len(roots), 2 * 2**DEPTH), "f4")
    trees = judge.Trees(np.array(names), np.zeros(shape, np.uint8), np.full(shape, np.inf, "f4"), worth)

    def place(tree, node, number):
        worth[tree, number] = node["leaf_value" if "leaf_value" in node else "internal_value"]
        if number >= 2**DEPTH:
            return
        if "leaf_value" in node:
            place(tree, node, 2 * number)
        else:
            trees.asked[tree, number], trees.bars[tree, number] = node["split_feature"], node["threshold"]
            place(tree, node["left_child"], 2 * number)
            place(tree, node["right_child"], 2 * number + 1)

    for tree, root in enumerate(roots):
        place(tree, root, 1)
    return trees


def save(question, trees):
    np.savez_compressed(judge.FOLDER / f"{question}.npz", **vars(trees))
    judge.trees.cache_clear()


def fold_of(pair, folds):
    """Copies and extracts of one table have as many columns, whatever their names, and so stay together."""
    return len(read(pair / "clean.csv")[0]) % folds


def cross_validate(cases, pairs, folds):
    """Measures each pair under a model that was fitted on the other folds."""
    results, fold = [], functools.cache(lambda pair: fold_of(pair, folds))
    for left_out in range(folds):
        for question, known in cases.items():
            save(question, fitted(question, [each for each in known if fold(each.pair) != left_out]))
        results += [accuracy.measure(pair) for pair in pairs if fold(pair) == left_out]
    accuracy.sum_up(results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--to", type=Path, required=True, help="the folder for the model's files")
    parser.add_argument("--folds", type=int, help="also cross-validate on the first folder")
    options = parser.parse_args()
    folders, cases = [accuracy.pairs_in(folder) for folder in options.folders], {}
    if not all(folders):
        parser.error("each folder must hold NAME/dirty.csv and NAME/clean.csv")
    options.to.mkdir(parents=True, exist_ok=True)
    with mock.patch.object(judge, "FOLDER", options.to):
        for question, cases_of in (("values", value_cases), ("dissent", dissent_cases)):
            cases[question] = all_cases(cases_of, folders)
            save(question, fitted(question, cases[question]))
    if options.folds:
        with tempfile.TemporaryDirectory() as scratch, mock.patch.object(judge, "FOLDER", Path(scratch)):
            cross_validate(cases, folders[0], options.folds)


if __name__ == "__main__":
    main()
