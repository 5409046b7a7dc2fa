"""`sluice.Session`."""

import collections
import contextlib
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from sluice import _native, bridge
from sluice.errors import CancelledError, Error, GrowingGraphWarning
from sluice.graphs import Graph, Node, get_node_name
from sluice.model import to_seed_option
from sluice.steps import Part, Request, Step
from sluice.structures import flatten_feeds, flatten_fetches, to_array

# Setting up adds the same ops a few times too.
_GROWTHS_BEFORE_WARNING = 5
_MOST_NAMED_OPS = 8
# Each has its threads and its working memory. One that is dropped comes back from the cache.
_MOST_STEPS = 64


def _serialize(graph: Any) -> bytes:
    if isinstance(graph, str | os.PathLike):
        return Path(graph).read_bytes()
    if isinstance(graph, bytes | bytearray | memoryview):
        return bytes(graph)
    if not hasattr(graph, "node"):
        raise TypeError(
            f"a graph is a tf.Graph, or a GraphDef, its bytes or its file, not {type(graph).__name__}"
        )
    return bytes(graph.SerializeToString())


class Session:
    """Stands in for `tf.Session`.

    `graph` is a `tf.Graph`, by default TensorFlow's default one; or a binary GraphDef, its bytes or its
    file. Of `config` it takes the number of threads and the timeout. `flags` go to the compiler. A `Saver`
    of a `tf.Graph` may write where it is told to; any other op that writes files needs "--allow-file-writes".
    With `allow_file_reads`, the graph may itself name files outside the working folder.
    `seed` fixes the random ops that have no seed of their own.
    """

    def __new__(cls, *_: Any, **__: Any) -> Self:
        kind: Any = cls
        if bridge.get_tensorflow():
            kind = bridge.make_session_class(kind)
        session: Self = object.__new__(kind)
        return session

    def __init__(
        self,
        target: str = "",
        graph: Any = None,
        config: Any = None,
        *,
        threads: int = 0,
        allow_file_reads: bool = False,
        seed: int | None = None,
        flags: Sequence[str] = (),
    ) -> None:
        if target:
            raise ValueError(
                "a session runs in this process, so its target must be empty; give a graph as graph=..."
            )
        if graph is None and (tf := bridge.get_tensorflow()):
            graph = tf.get_default_graph()
        self._live = graph if hasattr(graph, "as_graph_element") else None
        self._version = -1
        self._copy = Graph()
        if self._live is None and graph is not None:
            self._copy.add(_serialize(graph), replaces=False)
        self._flags = [*flags, "--shared-state"]
        if self._live is not None:
            self._flags.append("--allow-saving")
        if allow_file_reads:
            self._flags.append("--allow-file-reads")
        self._threads = threads or max(getattr(config, "intra_op_parallelism_threads", 0), 0)
        self._seed = to_seed_option(seed)
        self._timeout_ms = max(getattr(config, "operation_timeout_in_ms", 0), 0)

        self._lock = threading.RLock()
        self._container: _native.Container | None = _native.Container()
        self._compiled: collections.OrderedDict[Request, Step] = collections.OrderedDict()
        self._alive: weakref.WeakSet[Step] = weakref.WeakSet()
        self._seen: set[Request] = set()
        self._growths: collections.Counter[tuple[str, ...]] = collections.Counter()
        self._defaults = contextlib.ExitStack()

    @property
    def graph(self) -> Any:
        """The `tf.Graph`, or None."""
        return self._live

    @property
    def graph_def(self) -> Any:
        return (
            self._live.as_graph_def(add_shapes=False)
            if self._live
            else self._copy.write(self._copy.nodes.values())
        )

    @property
    def sess_str(self) -> str:
        return ""

    def extend(self, graph: Any) -> None:
        """Adds the new nodes of a GraphDef, and keeps all state. A `tf.Graph` is followed without this."""
        with self._lock:
            self._follow_graph()
            self._note_growth(self._copy.add(_serialize(graph), replaces=False))

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: Any = None,
        run_metadata: Any = None,
    ) -> Any:
        """As `tf.Session.run`. Of `options` it takes the timeout, and `run_metadata` stays empty."""
        if self._container is None:
            raise RuntimeError("Attempted to use a closed Session.")
        self._follow_graph()
        names: dict[str, None] = {}
        build = flatten_fetches(fetches, self._name, names)
        feeds = {
            name: to_array(part)
            for feed, value in (feed_dict or {}).items()
            for name, part in flatten_feeds(feed, value, self._name)
        }
        if nodes := [name for name in feeds if ":" not in name]:
            raise TypeError(f"'{nodes[0]}' is a node, and only a tensor can be fed; write '{nodes[0]}:0'")
        fed = sorted(feeds)
        request = Request(
            feeds=tuple((name, feeds[name].ndim) for name in fed),
            fetches=tuple(sorted(name for name in names if ":" in name)),
            targets=tuple(sorted(name for name in names if ":" not in name)),
            timeout_ms=max(getattr(options, "timeout_in_ms", 0), 0) or self._timeout_ms,
        )
        if not names:
            return build({})
        values = [feeds[name] for name in fed]
        try:
            results = self._prepare(request, values).run(values)
        except Error as error:
            raise bridge.translate(error) from None
        return build(
            {
                name: array if array.ndim else array[()]
                for name, array in zip(request.fetches, results, strict=True)
            }
        )

    def make_callable(self, fetches: Any, feed_list: Sequence[Any] | None = None) -> Callable[..., Any]:
        return lambda *values: self.run(fetches, dict(zip(feed_list or (), values, strict=True)))

    def as_default(self) -> contextlib.AbstractContextManager[Self]:
        """Within it, `Operation.run` and `Tensor.eval` use this session."""
        tf = bridge.get_tensorflow()
        default: contextlib.AbstractContextManager[Self] = (
            tf.Session.as_default(self) if tf else contextlib.nullcontext(self)
        )
        return default

    def close(self) -> None:
        """Cancels the runs of other threads, and frees all state."""
        with self._lock:
            self._container = None
            for step in self._alive:
                step.instance.cancel()
            self._compiled.clear()

    def __enter__(self) -> Self:
        if self._live is not None:
            self._defaults.enter_context(self._live.as_default())
        return self._defaults.enter_context(self.as_default())

    def __exit__(self, *_: object) -> None:
        self._defaults.close()
        self.close()

    def _name(self, item: Any) -> str:
        if not isinstance(item, str) and self._live is not None:
            return str(self._live.as_graph_element(item).name)
        name = item if isinstance(item, str) else getattr(item, "name", None)
        if not isinstance(name, str):
            raise TypeError(f"{item!r} is not a tensor, a node or a name")
        if get_node_name(name) not in self._copy.nodes:
            raise ValueError(f"the graph has no node '{get_node_name(name)}'")
        return name

    def _follow_graph(self) -> None:
        if self._live is None or self._live.version == self._version:
            return
        with self._lock:
            self._version = self._live.version
            self._note_growth(self._copy.add(_serialize(self._live.as_graph_def()), replaces=True))

    def _note_growth(self, added: Sequence[Node]) -> None:
        ops = tuple(sorted(node.op for node in added))
        self._growths[ops] += 1
        if not ops or self._growths[ops] != _GROWTHS_BEFORE_WARNING:
            return
        shown = ", ".join(f"'{node.name}' ({node.op})" for node in added[-_MOST_NAMED_OPS:])
        warnings.warn(
            f"the graph keeps growing between runs, which makes each one slow; it has just gained {shown}. "
            "Make these ops once, before the loop, and feed them what changes",
            GrowingGraphWarning,
            stacklevel=4,
        )

    def _prepare(self, request: Request, values: Sequence[Any]) -> Step:
        with self._lock:
            if self._container is None:
                raise CancelledError("CANCELLED: the session has been closed")
            if step := self._compiled.get(request):
                self._compiled.move_to_end(request)
                return step
            part = Part(self._copy, request)
            interprets = request not in self._seen and part.is_small(sum(value.size for value in values))
            self._seen.add(request)
            step = Step(
                part,
                self._flags,
                interprets=interprets,
                threads=self._threads,
                timeout_ms=request.timeout_ms,
                seed=self._seed,
                container=self._container,
            )
            self._alive.add(step)
            if not interprets:
                self._compiled[request] = step
            if len(self._compiled) > _MOST_STEPS:
                self._compiled.popitem(last=False)
            return step
