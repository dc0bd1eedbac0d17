"""The built-in steps. Each has a module of its own: `look-up` is the class `LookUpStep` in `look_up.py`."""
