"""An immutable fit, and what it can do: score, sample, impute, summarise, draw a boundary, go to ArviZ."""
