"""Stops a job in which a step turns every value of a column into an empty cell."""

from collections.abc import Mapping

import pyarrow as pa

from assay.errors import AssayError
from assay.jobs.flow import Flow
from assay.jobs.fusing import Test
from assay.jobs.wiring import Wiring
from assay.values.buffers import trim, where
from assay.values.conversion import filled_text
from assay.values.placeholders import could_be_placeholders

_FIRST_CELLS = 32
"""A batch's first cells nearly always show that it has values, which saves looking at the rest."""


def refuse_emptying(made: Flow, sources: Mapping[str, str], applies: Test, wiring: Wiring, advice: str) -> None:
    """Watches the map `made`, and fails the job at its end if a column has lost values and kept none.

    `sources` names the input column that each watched column is made from. A placeholder such as `N/A` is no loss.
    """

    def count(before: pa.RecordBatch, after: pa.RecordBatch) -> dict[tuple[str, str], int]:
        found = {}
        for target, source in sources.items():
            if _is_filled(after[target][:_FIRST_CELLS]) or _is_filled(after[target]):
                found["kept", target] = 1
                continue
            old_values = trim(filled_text(where(before[source], applies(before))).drop_null())
            if not could_be_placeholders(old_values).all():
                found["lost", target] = 1
        return found

    def check() -> None:
        for target, source in sources.items():
            if batches["lost", target] and not batches["kept", target]:
                raise AssayError(f"It would turn every value of {source!r} into an empty cell. {advice}".strip())

    batches = made.counting(count)
    wiring.run.last_checks.append(wiring.blamed(check))


def _is_filled(cells: pa.Array) -> bool:
    return bool((filled_text(cells) if pa.types.is_string(cells.type) else cells).null_count < len(cells))
