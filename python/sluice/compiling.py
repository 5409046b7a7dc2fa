"""`sluice.compile`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

from sluice.compiler import StrPath, format_shape, pass_on, run_compiler
from sluice.model import Model, load

Names: TypeAlias = str | Sequence[str]
Feeds: TypeAlias = Names | Mapping[str, Sequence[int | None] | NDArray[Any] | None]


def _repeat(flag: str, names: Names) -> list[str]:
    return [f"{flag}={name}" for name in ([names] if isinstance(names, str) else names)]


def _describe_feed(name: str, shape: Sequence[int | None] | NDArray[Any] | None) -> str:
    if shape is None:
        return name
    return f"{name}={format_shape(shape if isinstance(shape, Sequence) else [None] * shape.ndim)}"


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One function of a model. `feed` may map each name to its shape, or to an array that shows its rank."""

    feed: Feeds = ()
    fetch: Names = ()
    run: Names = ()
    signature: str | None = None
    # Any others of an entry, such as ["--minimize", "loss"].
    flags: Sequence[str] = ()


def _list_flags(entry: Entry) -> list[str]:
    feeds = entry.feed
    if isinstance(feeds, Mapping):
        feeds = [_describe_feed(name, shape) for name, shape in feeds.items()]
    return [
        *_repeat("--signature", entry.signature or ()),
        *_repeat("--feed", feeds),
        *_repeat("--fetch", entry.fetch),
        *_repeat("--run", entry.run),
        *entry.flags,
    ]


def compile(
    path: StrPath,
    *,
    feed: Feeds = (),
    fetch: Names = (),
    run: Names = (),
    signature: str | None = None,
    entries: Mapping[str, Entry] | None = None,
    checkpoint: StrPath | None = None,
    init: Names = (),
    mutable: Names = (),
    quantize: str | None = None,
    calibrate: StrPath | None = None,
    keep_float: Names = (),
    allow_file_reads: bool = False,
    flags: Sequence[str] = (),
    output: StrPath | None = None,
    threads: int = 0,
    timeout: float | None = None,
    gpu: int = 0,
    seed: int | None = None,
    allow_capture: bool = False,
) -> Model:
    """Compiles any model that the command takes, and loads it.

    The arguments up to `allow_file_reads` are the command's flags of those names, and `flags` are any
    others. The library goes to `output`, or else into the cache. The last five are those of `load`.
    """
    words = [
        os.path.join(".", path),
        *_list_flags(Entry(feed=feed, fetch=fetch, run=run, signature=signature)),
    ]
    words += [flags] if isinstance(flags, str) else flags
    for name, entry in (entries or {}).items():
        words += [f"--entry={name}", *_list_flags(entry)]
    words += _repeat("--init", init) + _repeat("--mutable", mutable)
    words += _repeat("--quantize", quantize or ()) + _repeat("--keep-float", keep_float)
    if calibrate is not None:
        words.append(f"--calibrate={os.fspath(calibrate)}")
    if allow_file_reads:
        words.append("--allow-file-reads")
    if checkpoint is not None:
        words.append(f"--checkpoint={os.fspath(checkpoint)}")
    words += ["--cache"] if output is None else ["--emit=shared", f"-o={os.fspath(output)}"]
    printed, warnings = run_compiler(words)
    pass_on(warnings)
    library = os.fsdecode(printed.removesuffix(b"\n")) if output is None else output
    model = load(library, threads=threads, timeout=timeout, gpu=gpu, seed=seed, allow_capture=allow_capture)
    for name, function in model.entries.items():
        entry = (entries or {}).get(name, Entry(feed=feed, signature=signature, flags=flags))
        if entry.signature or not (entry.feed or entry.flags):
            function._mark_as_signature()
    return model
