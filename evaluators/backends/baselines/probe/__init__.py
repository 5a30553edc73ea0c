"""`baseline:probe`: a small network that reads the pictures, with the true causal model."""
