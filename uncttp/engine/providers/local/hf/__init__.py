"""Models of the Hugging Face hub, on transformers and torch."""
