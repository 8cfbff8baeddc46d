"""Sufficient statistics, closed forms and EM: the fast path, and the witness for the generic solvers."""
