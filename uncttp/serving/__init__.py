"""The HTTP server of `uncttp serve`."""
