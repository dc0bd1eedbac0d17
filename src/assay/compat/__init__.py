"""One package for each replaced tool. Each translates its files and output, and analyses nothing."""
