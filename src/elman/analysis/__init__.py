"""Work on top of a scorer: annotating tables, evaluation, shares and explanations."""
