"""The paper's experiment: the choice on validation, and the score on test."""
