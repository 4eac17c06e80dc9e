"""Carry a base model's counts, language models and full-name parts over to new classes."""
