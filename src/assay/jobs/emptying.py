"""Stops a job in which a step has left a column with none of its values."""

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
"""These nearly always show that a batch has values, so the rest need no look."""


def refuse_emptying(made: Flow, sources: Mapping[str, str], applies: Test, wiring: Wiring, advice: str) -> None:
    """`made` is a step's map. `sources` names, for each column to watch, the input's column that it is made of."""

    def count(before: pa.RecordBatch, after: pa.RecordBatch) -> dict[str, int]:
        found = {}
        for target, source in sources.items():
            if _is_filled(after[target][:_FIRST_CELLS]) or _is_filled(after[target]):
                found[f"kept {target}"] = 1
            elif not could_be_placeholders(trim(filled_text(where(before[source], applies(before))).drop_null())).all():
                found[f"lost {target}"] = 1
        return found

    def check() -> None:
        for target, source in sources.items():
            if batches[f"lost {target}"] and not batches[f"kept {target}"]:
                raise AssayError(f"It would turn every value of {source!r} into an empty cell. {advice}".strip())

    batches = made.counting(count)
    wiring.run.last_checks.append(wiring.blamed(check))


def _is_filled(cells: pa.Array) -> bool:
    return bool((filled_text(cells) if pa.types.is_string(cells.type) else cells).null_count < len(cells))
