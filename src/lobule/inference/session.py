"""The one place that imports ONNX Runtime, whose telemetry is on unless it is switched off."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any


@cache
def onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when the runtime starts
    import onnxruntime as runtime

    # For a program that imported it first, and for Windows builds that ignore the variable.
    runtime.disable_telemetry_events()
    return runtime


def runtime_version() -> str:
    return onnxruntime().__version__


def open_session(
    network: Path | bytes,
    simplified_copy: Path | None = None,
    sizes: Mapping[str, int] | None = None,
) -> Any:
    """A session that computes on the calling thread alone; many threads may call it at once.

    `simplified_copy` receives the graph with its constants and batch normalisations folded.
    `sizes` fixes named dimensions, so that what follows from them is computed only once.
    """
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised, and need not be printed too
    for name, size in (sizes or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    if simplified_copy:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(simplified_copy)
    # Named, because the package also holds a provider that calls remote services.
    return runtime.InferenceSession(
        network,
        options,
        providers=["CPUExecutionProvider"],
        enable_fallback=False,
        # It would hide a transformer's linear layers between reshapings.
        disabled_optimizers=["MatMulAddFusion"] if simplified_copy else None,
    )
