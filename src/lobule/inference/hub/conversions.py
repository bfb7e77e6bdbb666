"""Converting a published encoder once, and finding it again with no network and no PyTorch."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from lobule.core.extras import require
from lobule.core.files import write_whole
from lobule.core.progress import Progress
from lobule.inference.cache import cached, entry
from lobule.inference.hub.known import recipe_for
from lobule.inference.hub.published import Published, download, pickle_refusal
from lobule.inference.model_files import files_sha256

_VERSION = 1  # raise it when the same files would be converted to another network


@dataclass(frozen=True)
class Conversion:
    source: str
    """A hub name with its commit, or the absolute path of a folder."""
    sha256: str
    """Of the published weights."""
    key: str

    @property
    def folder(self) -> Path:
        """It holds the network and its card."""
        return entry("encoders", self.key)


def from_folder(published: Published, trust: bool, progress: Progress) -> Conversion:
    def convert(out: Path) -> None:
        require("encoders", f"The first use of {published.name}")
        if published.is_pickled and not trust:
            raise pickle_refusal(published.name)
        progress("Converting the encoder", 0, 1)
        from lobule.inference.hub.export import export

        export(published, recipe, trust, out)
        progress("Converting the encoder", 1, 1)

    recipe, sha256 = recipe_for(published.name), files_sha256(published.weights)
    made_from = (_VERSION, published.name, sha256, files_sha256(published.descriptions), recipe)
    key = hashlib.sha256(msgspec.json.encode(made_from)).hexdigest()
    cached("encoders", key, convert)
    return Conversion(str(published.folder), sha256, key)


def from_hub(source: str, trust: bool, progress: Progress) -> Conversion:
    """A name without a commit keeps the one that it first had, so a cohort never changes midway."""
    note = _note(source)
    if note.is_file():
        known = msgspec.json.decode(note.read_bytes(), type=Conversion)
        if known.folder.is_dir():
            return known
        source = known.source
    progress("Downloading the encoder", 0, 1)
    published, commit = download(source, trust)
    progress("Downloading the encoder", 1, 1)
    made = from_folder(published, trust, progress)
    named = Conversion(f"{source.partition('@')[0]}@{commit}", made.sha256, made.key)
    for path in (note, _note(named.source)):
        write_whole(path, msgspec.json.encode(named))
    return named


def _note(source: str) -> Path:
    return entry("encoder-names", f"{source.lower().replace('/', '--')}.{_VERSION}.json")
