"""Comparing fits and verifying solvers."""
