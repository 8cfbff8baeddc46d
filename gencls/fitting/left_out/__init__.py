"""Each row's class probabilities, under the fit to all the other rows."""
