"""Finding wrong labels, and writing a corrected copy of the data."""
