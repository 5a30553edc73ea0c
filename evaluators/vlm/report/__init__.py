"""The report's sections on vision-language models."""
