"""The processes that hold a model, on this machine or on a cluster, and the work that each gets."""
