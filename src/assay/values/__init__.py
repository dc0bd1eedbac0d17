"""Pure kernels on distinct values: shapes, types and classes."""
