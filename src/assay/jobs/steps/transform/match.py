import functools

import pyarrow as pa

from assay.api.match import MODEL_FORMATS, MatchResult, model_text
from assay.files import replacing
from assay.jobs.lineage import Lineage
from assay.jobs.report_step import check_one_notation, context_of, shows_values
from assay.jobs.step import MAIN, Names, Outlets, Step
from assay.jobs.wiring import Wiring
from assay.matching.model import load_model
from assay.matching.outcome import Outcome, review_schema
from assay.matching.summarising import summarise
from assay.matching.uniting import ENTITY_ID, free_names
from assay.report.match_words import verdict
from assay.runs import StepResult


class MatchStep(Step):
    """Puts `entity_id` before each row, as `assay match` does. The outlet `golden` has one record for each entity, and
    `review` has the doubtful pairs. To link several sources, `union` them first."""

    OUTLETS = ("golden", "review")
    model: str | None = None
    """Uses this model instead of learning one."""
    ignore: Names | None = None
    """Columns that are not compared."""
    save_model: str | None = None
    """Writes the model to this file."""
    to: str | None = None
    """Also saves the report to this file, even if the job's verdict is negative."""

    def build(self, wiring: Wiring) -> Outlets:
        rows, run = wiring.input, wiring.run
        model = load_model(wiring.input_file(self.model)) if self.model else None
        ignore = rows.columns(self.ignore or [])
        model_path = wiring.output(self.save_model, MODEL_FORMATS) if self.save_model else None
        report_path = wiring.output(self.to, MatchResult.FORMATS) if self.to else None

        @functools.cache
        @wiring.blamed
        def outcome() -> Outcome:
            check_one_notation(rows)
            return Outcome([rows.loaded()], context_of(rows), model, ignore)

        def summary() -> StepResult:
            found = summarise(outcome(), values=shows_values(run, rows), show_sensitive=run.show_sensitive)
            report = MatchResult(**vars(found))
            if model_path:
                wiring.aside(model_path).write_text(model_text(outcome()), encoding="utf-8")
            if report_path:
                report.save(run.reports.enter_context(replacing(report_path)))
            return self.result(verdict(found), rows=found.rows, report=report)

        wiring.on_run(summary, rows)
        names = free_names(rows.names, [ENTITY_ID])
        schema = pa.schema([(ENTITY_ID, pa.int64()), *zip(names, rows.schema.types, strict=True)])
        matched = rows.then_same_rows(schema, lambda: outcome().rows(outcome().as_given))
        golden = rows.then(schema, wiring.blamed(lambda: outcome().golden()))
        review = rows.then(review_schema(schema.names), lambda: outcome().review())
        for flow in (matched, golden):
            flow.lineage |= {**rows.renamed(rows.names, names), ENTITY_ID: Lineage().of_type(pa.int64())}
        paired = [name for name in rows.names for _ in range(2)]  # The review ends with each column of both rows.
        review.lineage |= rows.renamed(paired, review.names[-len(paired) :])
        return {MAIN: matched, "golden": golden, "review": review}
