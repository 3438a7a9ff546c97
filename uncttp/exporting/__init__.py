"""Writing a folder with all that labelling needs."""
