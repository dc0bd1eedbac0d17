"""Parquet files and Delta Lake tables."""
