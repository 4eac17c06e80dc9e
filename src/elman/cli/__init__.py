"""The command line: one small module per verb, which parses, calls and prints.

Every verb's module is imported on every run, so each imports what is slow inside its function.
"""
