"""Where registered sources and table groups lie, and which of those places a run may reach."""
