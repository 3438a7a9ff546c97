"""Requests in, replies out. Nothing here knows of Unc-TTP."""
