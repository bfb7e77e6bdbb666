"""An encoder's published files: in a folder of the user's, or downloaded from the hub."""

import os
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from lobule.core.errors import InputError, describe, refusal
from lobule.core.extras import require
from lobule.inference.hub.frameworks import silence_the_hub

CONFIG = "config.json"
_SAFE_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
_PICKLED_WEIGHTS = re.compile(r"pytorch_model(-\d+-of-\d+)?\.bin")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@\w[\w./-]*)?", re.ASCII)
_FILE_SUFFIXES = (".onnx", ".json", ".safetensors", ".bin", ".pt", ".pth")


def is_hub_name(source: str | os.PathLike[str]) -> bool:
    """What looks like a mistyped path is not one, so that it is never sent to the hub."""
    path = Path(source)
    name = _HUB_NAME.fullmatch(path.as_posix())
    if not name or os.fspath(source).startswith("."):
        return False
    return not (Path(path.parts[0]).is_dir() or path.suffix.lower() in _FILE_SUFFIXES)


@dataclass(frozen=True)
class Published:
    folder: Path
    name: str
    weights: list[Path]

    @classmethod
    def at(cls, folder: Path) -> "Published | None":
        """None unless it is a folder for timm or Transformers, with no ONNX network of its own."""
        if not (folder / CONFIG).is_file() or any(folder.glob("*.onnx")):
            return None
        weights = _weights([file.name for file in folder.iterdir()])
        is_snapshot = folder.parent.name == "snapshots"  # in the hub's own cache
        name = folder.parents[1].name if is_snapshot else folder.name
        name = name.rpartition("--")[2]
        return cls(folder, name, [folder / one for one in weights]) if weights else None

    @property
    def is_pickled(self) -> bool:
        return self.weights[0].suffix == ".bin"

    @property
    def descriptions(self) -> list[Path]:
        """The files besides the weights that shape the network."""
        return sorted([*self.folder.glob("*config.json"), *self.folder.glob("*.py")])


def download(source: str, trust: bool) -> tuple[Published, str]:
    """The files of `owner/name` or `owner/name@revision`, and the hash of their commit."""
    require("encoders", f"The first use of {source}")
    silence_the_hub()
    from huggingface_hub import HfApi, errors, snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    if not (sys.stderr and sys.stderr.isatty()):  # only its own bars know a download's size
        disable_progress_bars()
    name, _, revision = source.partition("@")
    try:
        listing = HfApi().model_info(name, revision=revision or None)
        files = [file.rfilename for file in listing.siblings or ()]
        if CONFIG not in files or not (weights := _weights(files)):
            raise InputError(f"{name} is no encoder for timm or Transformers: see docs/encoders.md")
        if weights[0].endswith(".bin") and not trust:
            raise pickle_refusal(name)
        wanted = [*weights, "*config.json", "*.index.json", *(["*.py"] if trust else [])]
        folder = Path(snapshot_download(name, revision=listing.sha, allow_patterns=wanted))
    except errors.GatedRepoError:
        template = (
            "{name} is gated: sign in at https://huggingface.co/{name} and accept its terms; "
            "once access is granted, run hf auth login, and then this again"
        )
        raise refusal("gated_model", template, name=name) from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{name} has no revision {revision}") from None
    except errors.RepositoryNotFoundError:
        template = (
            "{name} is no file or folder here, and no model on the Hugging Face hub; "
            "for a private one, run hf auth login"
        )
        raise refusal("missing_file", template, name=name) from None
    except InputError:
        raise
    except Exception as error:  # the hub's client and its transport share no base class
        template = "{name} is no file or folder here, and the Hugging Face hub failed: {why}"
        why = " ".join(describe(error).split())[:300]
        raise refusal("hub_unreachable", template, name=name, why=why) from None
    return Published(folder, name.split("/")[1], [folder / one for one in weights]), folder.name


def pickle_refusal(name: str) -> InputError:
    template = (
        "{name} has its weights only as a pickle, and opening one can run code: "
        "if you trust its makers, give {@trust}"
    )
    return refusal("trust_needed", template, name=name)


def _weights(names: Collection[str]) -> list[str]:
    safe = sorted(filter(_SAFE_WEIGHTS.fullmatch, names))
    return safe or sorted(filter(_PICKLED_WEIGHTS.fullmatch, names))
