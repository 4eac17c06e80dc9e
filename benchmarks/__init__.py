"""Measurements behind the figures in docs/. Run each module with `python -m`."""
