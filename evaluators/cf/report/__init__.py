"""The report's sections on text-to-image models and their judges."""
