"""Starting weights: ImageNet's by name from Hugging Face, or from a folder that the user names."""

import os
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from lobule.core.errors import InputError, MissingFileError
from lobule.core.reasons import because

RANDOM = "none"
_FILE = "model.safetensors"
REVISIONS = {
    "timm/resnet18.tv_in1k": "bbd144b3e5565108aad885f145491d11bc6ce807",
    "timm/densenet201.tv_in1k": "8d2e0f14ef7363343a1a15d6535db01e161ab3a9",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
}
"""The commit of each repository, so that a later upload cannot change what is trained."""

State = dict[str, Tensor]


def starting_weights(repository: str, given: Path | str | None) -> State | None:
    """The weights in `given`, or else those of `repository` on the hub; None for a random start."""
    if str(given) == RANDOM:
        return None
    path = _download(repository) if given is None else Path(given)
    path = path / _FILE if path.is_dir() else path
    if not path.is_file():
        raise MissingFileError(f"{path} does not exist: it is the {_FILE} of {repository}")
    try:
        return load_file(path)
    except SafetensorError as error:
        raise InputError(f"{path} is not a safetensors file, and pickles are not read") from error


def load_into(network: nn.Module, state: State, own: tuple[str, ...] = ()) -> None:
    """Fill every tensor of `network` but those whose names start with one of `own`."""
    wanted = {
        name: tensor
        for name, tensor in network.state_dict().items()
        if tensor.is_floating_point() and not name.startswith(own)
    }
    for name, tensor in wanted.items():
        if name not in state or state[name].shape != tensor.shape:
            raise InputError(f"the starting weights are of another network: {name} does not fit")
    network.load_state_dict({name: state[name] for name in wanted}, strict=False)


def _download(repository: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read once, on import
    from huggingface_hub import hf_hub_download

    revision = REVISIONS[repository]
    try:  # a commit that is in the cache costs no request
        return Path(hf_hub_download(repository, _FILE, revision=revision, token=False))
    except Exception as error:  # the client's network errors share no base class
        template = (
            "could not fetch {name} from Hugging Face: copy its {file} into a folder and pass "
            "{@weights} FOLDER, or start from nothing with {@weights} {random}"
        )
        why = because("no_weights", template, name=repository, file=_FILE, random=RANDOM)
        raise InputError(why) from error
