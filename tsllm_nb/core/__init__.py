"""What every estimator shares: input checks, settings, the training loop and saving."""
