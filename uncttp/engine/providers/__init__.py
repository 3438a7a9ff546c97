"""The ways to get a reply."""
