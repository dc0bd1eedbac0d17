"""Column profiles, which all other analyses build on."""
