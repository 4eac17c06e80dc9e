"""From texts to predictions, without PyTorch."""
