"""What is shown of a run of `label`."""
