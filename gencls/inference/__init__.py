"""Generic solvers. They see a NumPyro program and nothing else."""
