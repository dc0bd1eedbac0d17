"""The engine for many machines. Each task runs the local engine on a part, and the cluster only moves opaque bytes."""
