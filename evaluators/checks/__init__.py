"""The checks that `dolab audit` runs on a data file, and `dolab check-scene` on a scene."""
