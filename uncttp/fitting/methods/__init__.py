"""The methods of `fit`, one to a file. `uncttp/methods.py` has their table."""
