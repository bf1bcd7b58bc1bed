"""Principal component analysis: the model, and what it does with its axes."""
