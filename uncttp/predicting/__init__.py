"""Labelling new texts with a stored classifier or example file."""
