"""A finished study as files: the page, and each figure with its numbers."""
