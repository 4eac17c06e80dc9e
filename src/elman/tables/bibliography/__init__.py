"""Exports of bibliographic databases, as tables with one row for each record."""
