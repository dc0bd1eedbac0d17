"""Precisely Spectrum: the arguments, files and report of `job execute`."""

MOST_BYTES = 1 << 20
"""The size limit of property, option and layout files, which are read whole."""
