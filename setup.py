"""Installs each source folder as part of the package `dolab`. pyproject.toml has all else."""

from setuptools import find_namespace_packages, setup

LAYERS = ("core", "scm", "simulators", "datasets", "evaluators", "cli")
found = find_namespace_packages(include=[f"{layer}*" for layer in LAYERS])
setup(packages=["dolab", *(f"dolab.{name}" for name in found)])
