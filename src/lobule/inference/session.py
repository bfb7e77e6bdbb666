"""The one place that imports ONNX Runtime, whose telemetry is on unless it is switched off."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

_GPU_PROVIDERS = {"CUDAExecutionProvider": {"use_tf32": "0"}, "MIGraphXExecutionProvider": {}}
_CPU_PROVIDER = "CPUExecutionProvider"


@cache
def onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when the runtime starts
    import onnxruntime as runtime

    # For a program that imported it first, and for Windows builds that ignore the variable.
    runtime.disable_telemetry_events()
    return runtime


def runtime_version() -> str:
    return onnxruntime().__version__


def has_gpu_runtime() -> bool:
    return bool(_gpu_providers())


def is_on_gpu(session: Any) -> bool:
    """A runtime that is built for a GPU falls back on the processor where it finds none."""
    return session.get_providers()[0] != _CPU_PROVIDER


def _gpu_providers() -> list[tuple[str, dict[str, str]]]:
    installed = onnxruntime().get_available_providers()
    return [provider for provider in _GPU_PROVIDERS.items() if provider[0] in installed]


def open_session(
    network: Path | bytes,
    simplified_copy: Path | None = None,
    sizes: Mapping[str, int] | None = None,
    weights_in: Path | None = None,
    on_gpu: bool = False,
) -> Any:
    """A session that computes on the calling thread alone; many threads may call it at once.

    `simplified_copy` receives the graph with its constants and batch normalisations folded.
    `sizes` fixes named dimensions, so that what follows from them is computed only once.
    `weights_in` is the folder of any weights that lie apart from a network given as bytes.
    """
    runtime = onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised, and need not be printed too
    for name, size in (sizes or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    if weights_in:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(weights_in))
    if simplified_copy:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(simplified_copy)
    # Named, because the package also holds a provider that calls remote services.
    return runtime.InferenceSession(
        network,
        options,
        providers=[*(_gpu_providers() if on_gpu else ()), _CPU_PROVIDER],
        enable_fallback=False,
        # It would hide a transformer's linear layers between reshapings.
        disabled_optimizers=["MatMulAddFusion"] if simplified_copy else None,
    )
