"""What every local model needs. `llama/` and `hf/` hold only what is particular to their library."""
