"""A model's parameters as plain arrays, and their file format."""
