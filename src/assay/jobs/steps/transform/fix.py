import functools

from assay.engine import Table
from assay.jobs.step import MAIN, Outlets, Step
from assay.jobs.wiring import Wiring
from assay.quality import listings
from assay.quality.check import dismissals, find_faults, study_all
from assay.quality.fixes import fixed_batches
from assay.quality.rules import load_rules
from assay.quality.showing import Showing


class Fix(Step):
    """Applies the safe suggestions, as `assay fix` does. The outlet `changes` has a row for each changed cell."""

    OUTLETS = ("changes",)
    rules: str | None = None
    """Leaves alone what this rules file dismisses."""

    def build(self, wiring: Wiring) -> Outlets:
        rows, run = wiring.input, wiring.run
        rules = load_rules(wiring.input_file(self.rules)).for_table(rows.origin.name) if self.rules else None
        if rules is not None:
            rules.validate(rows.schema)

        @functools.cache
        @wiring.blamed
        def flagged() -> tuple[Table, Showing]:
            studies = study_all(rows.loaded(), rows.context)
            cells = find_faults(rows.loaded(), rows.context, studies, dismissals(rules)).cells
            return cells, Showing.of(studies, values=run.values, sensitive=run.show_sensitive)

        return {
            MAIN: rows.then(rows.schema, lambda: fixed_batches(rows.table(), flagged()[0])),
            "changes": rows.then(listings.CHANGES, lambda: listings.changed_cells(*flagged())),
        }
