"""Hubs, their loads and their stewards' decisions."""

from assay.workspace.area import Area


class HubOperations(Area):
    pass
