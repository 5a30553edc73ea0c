"""Experiments on a hidden graph: running trials, and inferring the graph from them."""
