"""What a method is, and the paper's ways to choose few-shot examples."""
