"""Steps that change cells, columns or rows."""
