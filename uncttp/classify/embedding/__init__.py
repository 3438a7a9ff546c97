"""Sentence embeddings: which model, running it, and reading a long text by its passages."""
