"""Shows the real cuDNN, as if on an H100, the graphs that programs have given its stand-in."""

import ctypes
import json
import re
from pathlib import Path
from typing import Any

H100 = {
    "deviceName": "NVIDIA H100 80GB HBM3", "deviceVer": 900, "driverVer": 13000, "cudaDeviceId": 0,
    "pciDeviceId": 0, "isTccDriver": 0, "supportCoopLaunch": 1, "multiProcessorCount": 132, "warpSize": 32,
    "maxSharedMemoryPerBlock": 48 << 10, "maxSharedMemoryPerBlockOptin": 227 << 10,
    "reservedSharedMemoryPerBlock": 1024, "maxRegistersPerSM": 65536, "regsPerBlock": 65536,
    "maxCtasPerSM": 32, "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "maxBlockSize": [1024, 1024, 64],
    "maxGridSize": [2**31 - 1, 65535, 65535], "totalGlobalMem": 85029158912, "l2CacheSize": 50 << 20,
    "smClockRateKHz": 1980000, "memClockRateKHz": 2619000,
}  # fmt: skip
MOST_WORKSPACE_BYTES = 1 << 30

Handle = ctypes.c_void_p
Recorded = list[Any]
"""A descriptor's type and its attributes: each a name, a type, a count, and bytes or other descriptors."""


class RefusalError(Exception):
    pass


class Cudnn:
    """Its engines that compile at run time need a `libcuda.so.1`, for which the toolkit's stub does."""

    def __init__(self, toolkit: Path, header: Path) -> None:
        self.names = {
            name: int(value)
            for name, value in re.findall(r"CUDNN_(\w+)(?: \w+)? += (\d+)", header.read_text())
        }
        for library in ("stubs/libcuda.so", "libnvrtc.so.13"):
            ctypes.CDLL(str(toolkit / "lib64" / library))
        self.library = ctypes.CDLL("libcudnn.so.9")
        properties = json.dumps(H100).encode()
        self.device = self.create("DEVICEPROP")
        self.set(self.device, "DEVICEPROP_JSON_REPRESENTATION", "CHAR", properties, len(properties))
        self.call("Finalize", self.device)

    def call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self.library, "cudnnBackend" + function)(*arguments):
            reason = ctypes.create_string_buffer(1024)
            self.library.cudnnGetLastErrorString(reason, ctypes.c_size_t(len(reason)))
            raise RefusalError(f"{function} gives {status}: {reason.value.decode()}")

    def create(self, kind: str | int) -> Handle:
        handle = Handle()
        number = self.names[f"BACKEND_{kind}_DESCRIPTOR"] if isinstance(kind, str) else kind
        self.call("CreateDescriptor", number, ctypes.byref(handle))
        return handle

    def set(self, handle: Handle, name: str, kind: str, values: Any, count: int = 1) -> None:
        numbers = self.names["ATTR_" + name], self.names["TYPE_" + kind]
        self.call("SetAttribute", handle, *numbers, ctypes.c_int64(count), values)

    def link(self, handle: Handle, **parts: Handle) -> None:
        for name, part in parts.items():
            self.set(handle, name, "BACKEND_DESCRIPTOR", ctypes.byref(part))

    def get(self, handle: Handle, name: str, kind: str, values: Any) -> int:
        """Fills the array `values`, and gives how many there are."""
        count = ctypes.c_int64()
        numbers = self.names["ATTR_" + name], self.names["TYPE_" + kind]
        self.call(
            "GetAttribute", handle, *numbers, ctypes.c_int64(len(values)), ctypes.byref(count), values or None
        )
        return count.value

    def rebuild(self, recorded: Recorded) -> Handle:
        handle = self.create(recorded[0])
        for name, kind, count, values in recorded[1]:
            # Without a GPU there is no handle.
            if values is None:
                continue
            is_parts = kind == self.names["TYPE_BACKEND_DESCRIPTOR"]
            content = (Handle * count)(*map(self.rebuild, values)) if is_parts else bytes(values)
            self.call("SetAttribute", handle, name, kind, ctypes.c_int64(count), content)
        self.call("Finalize", handle)
        return handle

    def list_engines(self, graph: Handle, mode: str) -> list[Handle]:
        heuristic = self.create("ENGINEHEUR")
        self.link(heuristic, ENGINEHEUR_OPERATION_GRAPH=graph, ENGINEHEUR_DEVICEPROP=self.device)
        self.set(
            heuristic,
            "ENGINEHEUR_MODE",
            "HEUR_MODE",
            ctypes.byref(ctypes.c_int(self.names["HEUR_MODE_" + mode])),
        )
        self.call("Finalize", heuristic)
        offered = self.get(heuristic, "ENGINEHEUR_RESULTS", "BACKEND_DESCRIPTOR", [])
        engines = [self.create("ENGINECFG") for _ in range(offered)]
        handles: Any = (Handle * offered)(*engines) if engines else []
        return engines[: self.get(heuristic, "ENGINEHEUR_RESULTS", "BACKEND_DESCRIPTOR", handles)]

    def is_usable(self, configuration: Handle, allows_tensor_cores: bool) -> bool:
        """By the rules of the runtime."""
        engine = self.create("ENGINE")
        self.get(configuration, "ENGINECFG_ENGINE", "BACKEND_DESCRIPTOR", (Handle * 1)(engine))
        notes = (ctypes.c_int * self.names["NUMERICAL_NOTE_TYPE_COUNT"])()
        count = self.get(engine, "ENGINE_NUMERICAL_NOTE", "NUMERICAL_NOTE", notes)
        allowed = ["STRICT_NAN_PROP", *["TENSOR_CORE"] * allows_tensor_cores]
        workspace = (ctypes.c_int64 * 1)()
        self.get(configuration, "ENGINECFG_WORKSPACE_SIZE", "INT64", workspace)
        if (
            set(notes[:count]) - {self.names["NUMERICAL_NOTE_" + note] for note in allowed}
            or workspace[0] > MOST_WORKSPACE_BYTES
        ):
            return False
        plan = self.create("EXECUTION_PLAN")
        self.link(plan, EXECUTION_PLAN_ENGINE_CONFIG=configuration, EXECUTION_PLAN_DEVICEPROP=self.device)
        try:
            self.call("Finalize", plan)
        except RefusalError as error:
            # The kernel has been compiled, and only the stub cannot load it.
            return "cuLibraryLoadData" in str(error)
        return True

    def has_plan(self, recorded: Recorded, allows_tensor_cores: bool) -> bool:
        graph = self.rebuild(recorded)
        [steps] = (
            count for name, _, count, _ in recorded[1] if name == self.names["ATTR_OPERATIONGRAPH_OPS"]
        )
        return any(
            self.is_usable(engine, allows_tensor_cores)
            for mode in (["A", "FALLBACK"] if steps == 1 else ["A"])
            for engine in self.list_engines(graph, mode)
        )

    def list_sizes(self, recorded: Recorded) -> list[list[int]]:
        """Of its tensors, for a message."""
        sizes = []
        for name, kind, _, values in recorded[1]:
            if name == self.names["ATTR_TENSOR_DIMENSIONS"]:
                sizes.append(list(memoryview(bytes(values)).cast("q")))
            elif kind == self.names["TYPE_BACKEND_DESCRIPTOR"]:
                sizes += [size for part in values for size in self.list_sizes(part)]
        return sizes
