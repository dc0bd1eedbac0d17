import functools

from assay.jobs.report_step import check_one_notation, shows_values, with_own_rules
from assay.jobs.step import MAIN, Outlets, Step
from assay.jobs.wiring import Wiring
from assay.quality import listings
from assay.quality.check import Subject, rules_of
from assay.quality.fixes import FixedTable
from assay.quality.rules import RuleSet


class FixStep(Step):
    """Applies the safe suggestions, as `assay fix` does. The outlet `changes` has a row for each changed cell.

    On the rows of a workspace's table, before any step has changed or filtered them, it also follows its own rules.
    """

    OUTLETS = ("changes",)
    rules: str | None = None
    """Applies what this rules file accepts too, and leaves alone what it dismisses."""

    def build(self, wiring: Wiring) -> Outlets:
        rows, run = wiring.input, wiring.run
        rule_set = RuleSet.from_files(wiring.input_file(self.rules), offered=run.options) if self.rules else None
        given = [rule_set.for_table(rows.origin.loaded.name)] if rule_set else []
        source = with_own_rules(rows)
        rules = Subject(source, rules_of(source, given)).all_rules()
        if rules is not None:
            rules.validate(rows.schema)

        @functools.cache
        @wiring.blamed
        def fixing() -> FixedTable:
            check_one_notation(rows)
            return FixedTable(
                rows.loaded(), rows.context, rules, values=shows_values(run, rows), show_sensitive=run.show_sensitive
            )

        fixed = rows.then_same_rows(rows.schema, lambda: fixing().fixed())
        return {MAIN: fixed, "changes": rows.then(listings.CHANGES, lambda: fixing().changed())}
