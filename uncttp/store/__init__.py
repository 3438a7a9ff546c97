"""What is kept on disk: a run's folder, its manifest and its results."""
