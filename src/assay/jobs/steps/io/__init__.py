"""Steps that read sources, and write files, tables and hubs."""
