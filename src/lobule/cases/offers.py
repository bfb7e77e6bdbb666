"""The values that a specimen is offered. None becomes a fact until it is accepted."""

from collections.abc import Iterator, Mapping, Sequence

from lobule.cases.attachment import Attachment
from lobule.cases.details import facts_for, read_details
from lobule.cases.specimen import Offer, Specimen
from lobule.clinical.specimen import RECEPTORS

_SCORE = "percent_positive"


def offered_to(
    details: Mapping[str, str], attachments: Sequence[Attachment], earlier: Sequence[Specimen]
) -> list[Offer]:
    """All that its slides and the `earlier` specimens give, whatever is recorded already."""
    return [*_scores(attachments), *_extent(details, attachments), *_receptors(details, earlier)]


def _offer(name: str, value: str, origin: str, slide: Attachment) -> Offer:
    stored = read_details({name: value})[name]
    assert stored
    return Offer(name, stored, slide=slide.number, origin=origin)


def _scores(attachments: Sequence[Attachment]) -> Iterator[Offer]:
    for one in (one for one in attachments if one.is_immunostain):
        for figures in (made.figures for made in one.measures.values() if _SCORE in made.figures):
            nuclei = figures["positive"] + figures["negative"]
            origin = f"counted by the model on {one.label.lower()}, in {nuclei:,.0f} nuclei"
            share = float(f"{figures[_SCORE]:.3g}")
            yield _offer(one.stain, f"{share:.3f}%", origin, one)


def _extent(details: Mapping[str, str], attachments: Sequence[Attachment]) -> Iterator[Offer]:
    name = "dcis_size_mm" if details.get("conclusion") == "in-situ" else "size_mm"
    extents = [
        (round(one.finding.tissue.reviewed_extent_mm or 0, 1), one)
        for one in attachments
        if one.finding and one.finding.tissue
    ]
    extent_mm, one = max(extents, key=lambda pair: pair[0], default=(0, None))
    if one and extent_mm and name in facts_for(details.get("specimen")):
        origin = f"the largest reviewed extent, on {one.label.lower()}"
        yield _offer(name, f"{extent_mm}", origin, one)


def _receptors(details: Mapping[str, str], earlier: Sequence[Specimen]) -> Iterator[Offer]:
    """The other breast's tumour is another tumour."""
    for other in earlier:
        if {details.get("side"), other.details.get("side")} == {"left", "right"}:
            continue
        origin = f"from specimen {other.number}, the {other.description}"
        for name in (field.name for field in RECEPTORS):
            value = other.details.get(name, "unknown")
            is_own = name not in other.assessment.origins or other.assessment.origins[name].slide
            if value != "unknown" and is_own and name not in other.assessment.outdated:
                yield Offer(name, value, specimen=other.number, origin=origin)
