"""Normal forms of single values. Each function gives None for text that it cannot be sure of, and never guesses."""
