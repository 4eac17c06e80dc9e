"""Person names: screening, parsing and prediction from full names."""
