"""A file for each way to solve. `route.ROUTES` lists them, and alone decides which solver serves what."""

from gencls.discovery import import_modules

import_modules(__name__, __path__)
