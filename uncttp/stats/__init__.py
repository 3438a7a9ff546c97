"""Metrics, intervals and the rule of a race, and the results that are made of them."""
