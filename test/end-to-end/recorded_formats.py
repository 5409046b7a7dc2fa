"""The Keras and TensorFlow Lite files that test/formats/record.py has made."""

import functools
import tarfile

from formats.cases import RECORDED


@functools.cache
def read_archive():
    with tarfile.open(RECORDED) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def list_compared(*suffixes):
    return [name for name in read_archive() if name.startswith("compared/") and name.endswith(suffixes)]


def unpack(workspace, *names):
    """Each comes with its answers, if it has any. Gives the path of the first."""
    for name in names:
        for member in {name, name + ".npz"} & read_archive().keys():
            (workspace.folder / member.split("/")[1]).write_bytes(read_archive()[member])
    return workspace.folder / names[0].split("/")[1]
