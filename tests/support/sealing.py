"""Changing a data file on purpose, and giving it the digests and fingerprints of its new content."""

from contextlib import contextmanager

import h5py

import dolab
from dolab.datasets.store.layout import FINGERPRINTS, notes_digest, row_of


def seal(path):
    with dolab.open_pairs(path) as pairs:
        header, layout, columns = pairs.header, pairs.layout, pairs.columns(verify=False)
        columns["digest/state"] = layout.state_digests(columns)
        for position in range(len(pairs)):
            row = row_of(columns, position)
            images = [pairs.read_unverified(name, (position, *slot)) for name, slot in layout.images_of(row)]
            columns["digest/content"][position] = layout.content_digest(row, images)
    with h5py.File(path, "r+") as file:
        for attribute, name in FINGERPRINTS.items():
            file[name][...] = columns[name]
            file.attrs[attribute] = header.fingerprint([columns[name]], attribute)
        file.attrs["notes_digest"] = notes_digest(file.attrs)
    return path


@contextmanager
def edited(path):
    with h5py.File(path, "r+") as file:
        yield file
    seal(path)
