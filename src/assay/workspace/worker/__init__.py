"""The worker, which carries out each queued run in a process of its own."""
