"""Steps that report on rows, and pass them on unchanged."""
