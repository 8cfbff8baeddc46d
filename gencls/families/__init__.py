"""A file for each family of columns and each coefficient prior. Each pairs a density with its twin."""

from gencls.discovery import import_modules

import_modules(__name__, __path__)
