"""From held-out predictions to scores, standard errors and ranks."""
