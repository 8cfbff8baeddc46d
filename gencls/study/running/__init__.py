"""Fitting each rival to each split."""
