"""The method: three prompts in, one category out."""
