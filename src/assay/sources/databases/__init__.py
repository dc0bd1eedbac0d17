"""Databases. Each is a folder that implements `connector.Connector`, and has an entry in the registry, `kinds.py`."""
