"""The work of `label`: asking in rounds, and writing the labels, the classifier and what can be said of them."""
