"""Table groups, their schedules and their runs."""

from assay.workspace.area import Area


class IngestionOperations(Area):
    pass
