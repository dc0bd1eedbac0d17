"""What people look at: overviews, rows and previews."""

from assay.workspace.area import Area


class ViewingOperations(Area):
    pass
