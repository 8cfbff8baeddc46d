"""What is assumed: one NumPyro program a file, and the densities of priors and families."""
