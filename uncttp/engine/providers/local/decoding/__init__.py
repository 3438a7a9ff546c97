"""From a wave of requests to its replies, on any runtime."""
