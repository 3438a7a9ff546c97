"""The run folder, and the work that fills it."""
