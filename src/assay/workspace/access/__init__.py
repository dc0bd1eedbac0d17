"""Users, how they sign in, and what is hidden from a viewer."""
