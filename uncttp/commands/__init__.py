"""One module for each command: its function, its options, its help and what it prints."""
