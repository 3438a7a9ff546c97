"""Tasks, instances, and reading them from what users have."""
