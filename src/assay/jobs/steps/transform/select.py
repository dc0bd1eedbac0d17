import pydantic

from assay.documents import MistakeError
from assay.jobs.step import MAIN, Names, Outlets, Step
from assay.jobs.wiring import Wiring
from assay.sources.names import unique_names


class SelectStep(Step):
    """Keeps, drops, orders and renames columns."""

    columns: Names | None = None
    """The columns to keep, in this order."""
    drop: Names | None = None
    """The columns to leave out."""
    rename: dict[str, str] = pydantic.Field(default_factory=dict)
    """New names by old name."""

    def build(self, wiring: Wiring) -> Outlets:
        rows = wiring.input
        dropped = rows.columns(self.drop or [])
        kept = [name for name in rows.columns(self.columns) if name not in dropped]
        renamed = {rows.column(old): new for old, new in self.rename.items()}
        names = [renamed.get(name, name) for name in kept]
        if not names:
            raise MistakeError("No column would be left.", "drop")
        for name, unique in zip(names, unique_names(names), strict=True):
            if name != unique:
                raise MistakeError(f"Two columns would be named {name!r}.", "rename")
        return {MAIN: rows.select(kept, names)}
