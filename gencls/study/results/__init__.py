"""A finished study as data frames, sentences and text tables."""
