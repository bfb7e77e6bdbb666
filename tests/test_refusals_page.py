import ast
import re
from pathlib import Path

from lobule.cytology.prediction.predictor import Ruling
from lobule.tissue.suitability import Stain, why_wrong_stain

ROOT = Path(__file__).parents[1]
MAKERS = {"because", "refusal", "_refusal", "plain", "Reason"}
# Reasons that refuse nothing: notes beside a result, and parts of other sentences.
NOTES = {
    "coarse_for_shapes", "estimated", "focal_stack", "folder_kept", "implied_scale", "not_examined",
    "pieces_differ", "previews", "scale_kept", "scale_overruled", "scenes", "seen", "small_sample",
    "also_drawn", "area", "cancelled", "clear", "regions", "reviewed", "score", "setting",
    "settings", "stored",
}  # fmt: skip


def code_in(node):
    """The first argument of a call that makes a reason, or what is assigned to `code`."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[first, _, *_]):
            return first if name in MAKERS else None
        case ast.Assign(targets=[ast.Name(id="code")], value=value):
            return value
        case ast.Assign(targets=[ast.Tuple([ast.Name(id="code"), *_])], value=ast.Tuple(values)):
            return values[0]


def codes_of_the_source():
    trees = (ast.parse(path.read_text("utf-8")) for path in ROOT.glob("src/lobule/**/*.py"))
    found = (code_in(node) for tree in trees for node in ast.walk(tree))
    written = {one.value for one in found if isinstance(getattr(one, "value", None), str)}
    stains = {why_wrong_stain(stain, ()).code for stain in Stain}
    decided = (Ruling.NEGATIVE, Ruling.POSITIVE, Ruling.REFUSED)
    return written | stains | {one.name.lower() for one in Ruling if one not in decided}


def test_the_page_lists_every_refusal_and_no_other():
    last_cells = re.findall(r"\| ([^|]+) \|$", (ROOT / "docs/refusals.md").read_text("utf-8"), re.M)
    listed = set(re.findall(r"`(\w+)`", " ".join(last_cells)))
    assert listed | NOTES == codes_of_the_source(), "mend docs/refusals.md, or NOTES"
