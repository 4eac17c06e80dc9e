"""Readers that convert the files of each public source to labelled names."""
