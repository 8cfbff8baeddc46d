"""The figures behind `gencls.plots` and the report."""
