"""What a study compares: each model under each method and prior, and the baselines."""
