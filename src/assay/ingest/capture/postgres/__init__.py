"""What capture knows of PostgreSQL beyond its connector: shared snapshots, open transactions, and the log."""
