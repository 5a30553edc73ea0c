"""`baseline:blind`: a learner that sees no pixel."""
