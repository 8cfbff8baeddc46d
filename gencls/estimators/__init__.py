"""The scikit-learn face: choose a solver, hold the result, predict and save."""
