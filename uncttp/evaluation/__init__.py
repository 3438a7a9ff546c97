"""Few-shot accuracy, the choice on validation, and whether a gain is real."""
