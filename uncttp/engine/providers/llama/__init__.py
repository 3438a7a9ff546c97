"""llama.cpp, in worker processes."""
