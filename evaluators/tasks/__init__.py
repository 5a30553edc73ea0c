"""What a task is, and the built-in tasks."""

MOST_TRIALS = 30  # of an episode
