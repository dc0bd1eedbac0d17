"""The built-in steps. Each module holds one, and is named after it."""
