"""A simulated provider: a real HTTP server on loopback, for faults and load. Its accuracy is no finding."""
