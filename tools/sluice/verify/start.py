"""Loads the modules that the compiler passes as its first argument, in their order, and runs the last."""

import json
import os
import sys
import types

if sys.hexversion < 0x030A0000:
    sys.exit(f"sluice: error: verify needs Python 3.10 or later, not {sys.executable}; set SLUICE_PYTHON")

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
try:
    for name, source in json.loads(sys.argv.pop(1)):
        sys.modules[name] = types.ModuleType(name)
        exec(compile(source, f"<sluice>/{name}.py", "exec"), vars(sys.modules[name]))
except ImportError as missing:
    sys.exit(
        f"sluice: error: verify needs TensorFlow, but {sys.executable} says: {missing}; set SLUICE_PYTHON"
    )
sys.modules[name].main()
