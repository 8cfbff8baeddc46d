"""From data and settings to a fit. `routes/` has a file for each solver."""
