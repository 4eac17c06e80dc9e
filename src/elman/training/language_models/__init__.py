"""One character language model per class, stored as a sparse table of n-grams by class."""
