"""Spreadsheet workbooks."""
