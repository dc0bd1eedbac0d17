"""DataCleaner's jobs and configuration as Assay jobs, and their results in its layout."""
