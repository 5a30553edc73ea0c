"""The HDF5 formats of data files: their layout, reader, writer and migration."""
