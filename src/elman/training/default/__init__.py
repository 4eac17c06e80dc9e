"""The default recipe: a bidirectional Elman network, an n-gram bag and language models."""
