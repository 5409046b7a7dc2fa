"""Exports well-known models with TensorFlow, compiles them with no flags, and compares the results."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
MODELS = [
    "ResNet50",
    "MobileNetV3Large",
    "EfficientNetV2B0",
    "InceptionV3",
    "NASNetMobile",
    "ConvNeXtTiny",
    "bert",
    "distilgpt2",
    "whisper-tiny",
    "distilgpt2-generate",
    "t5-small-generate",
    "whisper-tiny-generate",
]
# The TensorFlow classes of transformers end with its version 4.
PACKAGES = ["tensorflow-cpu==2.19.0", "transformers==4.49.0", "sentencepiece==0.2.0"]
# It asks for the package with the GPU's code, which is three times the size.
PACKAGES_WITHOUT_DEPENDENCIES = ["tf-keras==2.19.0"]


def parse_arguments() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    parser = argparse.ArgumentParser(prog="tools/check-models", description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"default: {', '.join(MODELS)}")
    parser.add_argument("--folder", type=Path, default=cache / "sluice-models", help="keeps the exports")
    parser.add_argument("--python", type=Path, help="one with TensorFlow, tf-keras and transformers 4")
    parser.add_argument("--sluice", type=Path, default=HERE.parents[1] / "build/bin/sluice")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(MODELS):
        parser.error(f"unknown model {', '.join(sorted(unknown))}; there are {', '.join(MODELS)}")
    return arguments


def install(environment: Path) -> Path:
    python = environment / "bin/python"
    installed = environment / "installed.txt"
    wanted = "\n".join(PACKAGES + PACKAGES_WITHOUT_DEPENDENCIES)
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing TensorFlow into {environment}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", "--clear", environment], check=True)
        pip = [str(python), "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, *PACKAGES], check=True)
        subprocess.run([*pip, "--no-deps", *PACKAGES_WITHOUT_DEPENDENCIES], check=True)
        installed.write_text(wanted)
    return python


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def check(name: str, folder: Path, python: Path, sluice: Path) -> str:
    if not folder.exists():
        run(python, HERE / "export_model.py", name, folder)
    start = time.monotonic()
    run(sluice, "compile", folder / "saved_model", "-o", folder / "program")
    seconds = time.monotonic() - start
    try:
        reports = [f"compiled in {seconds:.0f} s", run(python, HERE / "compare_model.py", folder)]
        if name.endswith("-generate"):
            reports.append(run(python, HERE / "race_model.py", folder))
        return "; ".join(reports)
    finally:
        (folder / "program").unlink()


def main() -> int:
    arguments = parse_arguments()
    python = arguments.python or install(arguments.folder / "venv")
    failures = 0
    for name in arguments.models or MODELS:
        try:
            report = check(name, arguments.folder / name, python, arguments.sluice)
            print(f"ok      {name}: {report}", flush=True)
        except subprocess.CalledProcessError as error:
            failures += 1
            print(f"FAILED  {name}:", *error.stderr.splitlines()[-10:], sep="\n  ", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
