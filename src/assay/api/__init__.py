"""The Python API. Each command is a thin wrapper around one function here."""
