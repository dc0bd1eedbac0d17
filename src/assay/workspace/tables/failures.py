"""Collects the tables that a run could not analyse."""

import contextlib
from collections.abc import Iterator

from assay.errors import AssayError


class Failures(dict[str, str]):
    """Maps the name of each table that could not be analysed to the cause."""

    @contextlib.contextmanager
    def noting(self, *names: str) -> Iterator[None]:
        """Catches an error in the block, and notes it for these tables."""
        try:
            yield
        except AssayError as error:
            self.update(dict.fromkeys(names, str(error)))
        except OSError as error:
            self.update(dict.fromkeys(names, f"It cannot be read: {error.strerror}."))
