"""From columns of values to token ids, shared by training and prediction."""
