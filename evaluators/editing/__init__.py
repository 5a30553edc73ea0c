"""Drawing the counterfactual: image editors, scored against the simulator."""
