"""What a task is, and the built-in tasks, one in each file."""

MOST_TRIALS = 30  # of an episode
