"""What is shown of a probe, of its evaluation, and of a grid of such runs."""
