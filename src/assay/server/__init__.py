"""The HTTP server: sign-in, the API and its manual, and metrics."""
