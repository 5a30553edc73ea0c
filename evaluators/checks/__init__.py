"""The checks that `dolab check-scene` runs on a scene."""
