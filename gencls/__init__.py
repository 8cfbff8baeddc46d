"""gencls."""
