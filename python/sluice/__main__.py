"""The command `sluice`, as the package installs it."""

import os
import sys

from sluice.compiler import COMPILER


def main() -> None:
    # `sluice verify` then finds the TensorFlow of this environment.
    os.environ.setdefault("SLUICE_PYTHON", sys.executable)
    os.execv(COMPILER, ["sluice", *sys.argv[1:]])


if __name__ == "__main__":
    main()
