"""Estimate the label proportions of a list, overall or by group, and compare groups."""

from elman.analysis.shares.collector import ShareOptions
from elman.analysis.shares.results import Comparison, Shares
from elman.analysis.shares.tables import compare_table_groups, estimate_table_shares

__all__ = ["Comparison", "ShareOptions", "Shares", "compare_table_groups", "estimate_table_shares"]
