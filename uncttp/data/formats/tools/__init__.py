"""The exports of annotation tools, with a module for each. `table.py` lists them."""
