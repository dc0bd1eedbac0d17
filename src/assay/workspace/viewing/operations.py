"""What people look at: overviews, rows and previews."""

from assay.workspace.viewing.editing import EditingOperations
from assay.workspace.viewing.repeating import RepeatingOperations
from assay.workspace.viewing.standings import StandingOperations
from assay.workspace.viewing.uploads import UploadOperations


class ViewingOperations(StandingOperations, RepeatingOperations, EditingOperations, UploadOperations):
    pass
