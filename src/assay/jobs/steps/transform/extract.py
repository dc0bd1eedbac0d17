import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import MistakeError
from assay.errors import unknown_name
from assay.jobs.flow import Flow
from assay.jobs.step import ColumnMaker, Columns, Names, Transform, check_pattern
from assay.jobs.wiring import Wiring
from assay.values.counted import as_text


class ExtractStep(Transform):
    """Puts the parts of a cell that a regular expression names into columns. They are empty where it does not match."""

    column: str
    """The column to read."""
    pattern: Names
    r"""One expression in RE2's syntax, such as `(?P<user>.+)@(?P<host>.+)`, or several. The first that matches the
    whole cell is used."""
    into: dict[str, str] = pydantic.Field(min_length=1)
    """New columns by the name of their group."""

    def kernel(self, rows: Flow, wiring: Wiring) -> ColumnMaker:
        column = rows.column(self.column)
        patterns = [f"^(?:{pattern})$" for pattern in self.pattern]
        for pattern in self.pattern:
            check_pattern(pattern, "pattern")
        try:
            groups = {field.name for each in patterns for field in pc.extract_regex(pa.array([""]), each).type}
        except pa.ArrowInvalid:
            raise MistakeError("Write each group as (?P<name>...), or as (?:...) to leave it out.", "pattern") from None
        for group in self.into:
            if group not in groups:
                raise MistakeError(unknown_name("group", group, sorted(groups)), "into")

        def extract(batch: pa.RecordBatch) -> Columns:
            encoded = as_text(batch[column]).dictionary_encode()
            unmatched = encoded.dictionary
            parts = dict.fromkeys(self.into, pa.nulls(len(unmatched), pa.string()))
            for pattern in patterns:
                found = pc.extract_regex(unmatched, pattern)
                for field, part in zip(found.type, found.flatten(), strict=True):
                    if field.name in parts:
                        parts[field.name] = pc.coalesce(parts[field.name], part)
                unmatched = pc.if_else(found.is_valid(), None, unmatched)
            return {self.into[group]: part.take(encoded.indices) for group, part in parts.items()}

        return extract
