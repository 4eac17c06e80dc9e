"""Delimited text: CSV, TSV and plain lists."""
