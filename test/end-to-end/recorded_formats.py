"""The files that record.py, old_keras.py and old_tensorflow.py of test/formats have made."""

import functools
import tarfile

from formats.cases import RECORDED


@functools.cache
def read_archive():
    members = {}
    for path in sorted(RECORDED.parent.glob("*.tar.xz")):
        with tarfile.open(path) as archive:
            members |= {member.name: archive.extractfile(member).read() for member in archive}
    return members


def list_compared(*suffixes):
    return [name for name in read_archive() if name.startswith("compared/") and name.endswith(suffixes)]


def unpack(workspace, *names):
    """Each comes with its answers and its shards, if it has any. Gives the path of the first."""
    for name in names:
        for member in (each for each in read_archive() if each == name or each.startswith(name + ".")):
            (workspace.folder / member.split("/")[1]).write_bytes(read_archive()[member])
    return workspace.folder / names[0].split("/")[1]
