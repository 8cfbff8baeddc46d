"""The scikit-learn face, and nothing else: constructors, docstrings and short methods."""
