"""What people look at: overviews, rows and previews."""

from assay.workspace.viewing.analysing import AnalysingOperations
from assay.workspace.viewing.editing import EditingOperations
from assay.workspace.viewing.standings import StandingOperations
from assay.workspace.viewing.uploads import UploadOperations


class ViewingOperations(StandingOperations, AnalysingOperations, EditingOperations, UploadOperations):
    pass
