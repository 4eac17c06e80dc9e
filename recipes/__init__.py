"""Recipes that rebuild the bundled models from public data; not part of the wheel."""
