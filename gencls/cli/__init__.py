"""The `gencls` command: arguments in, tables out.

JAX, pandas and scikit-learn take seconds to load, so this package imports them only inside the
functions that need them, and `--help` answers at once.
"""

from gencls.cli.app import main

__all__ = ["main"]
