"""The public API, and the commands that the CLI builds on it."""
