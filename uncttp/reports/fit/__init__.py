"""What is said of a fit."""
