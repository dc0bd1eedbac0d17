"""Precisely Spectrum: the arguments, files and report of `job execute`."""
