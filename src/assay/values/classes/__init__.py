"""Data classes: what a column's values mean, decided from the values."""

from assay.values.classes.classifier import CLASSES, classify
from assay.values.classes.model import DataClass

__all__ = ["CLASSES", "DataClass", "classify"]
