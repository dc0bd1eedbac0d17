"""One package for each replaced tool. It translates that tool's files and output, and leaves the analysis to Assay."""
