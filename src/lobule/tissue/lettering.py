"""Lettering and scale bars that camera software burns into a photograph.

Colour only proposes them, as nuclei may be black, lumens white and blood red. Shape decides: a
bar has ruled edges, and letters are crisp strokes that stand on one baseline.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from lobule.slides.slide import Slide

MAX_PHOTOGRAPH_PX = 8400
"""The longest side of a camera's picture. A larger one is a scan, and is not searched."""
_MAX_SEARCHED_PX = 2600
_MIN_SEARCHED_PX = 200
_MIN_LETTER_PX = 7
# As shares of the picture's longer side.
_MAX_LETTER = 0.1
_MIN_LONE_LETTER = 0.02
_MIN_BAR = 0.02
_MAX_BAR_HEIGHT = 0.04
_MAX_BOX_AREA = 0.15
_FAINT, _STRONG = 30, 70
"""Contrasts. A ruled bar, and what lies by it, need less than letters alone do."""

Mask = NDArray[np.bool_]
Strength = NDArray[np.uint8]
Shapes = NDArray | list[int]
Area = tuple[slice, slice]
"""Rows and columns."""


def find_lettering(slide: Slide, counterstained: bool = False) -> Mask | None:
    """Where a photograph has lettering, on a grid that spans it. None if it has none.

    `counterstained` says to expect an immunostain, whose strongest nuclei are pure black.
    """
    width, height = slide.bounds[2:]
    if not _MIN_SEARCHED_PX <= max(width, height) <= MAX_PHOTOGRAPH_PX:
        return None
    shrink = next(n for n in (1, 2, 4) if max(width, height) <= n * _MAX_SEARCHED_PX)
    size = max(1, width // shrink), max(1, height // shrink)
    rgb = slide.read(slide.bounds, size).rgb
    found = np.zeros(rgb.shape[:2], bool)
    for strength, colour in _graphic_colours(rgb, counterstained):
        for area in _drawn_in(strength, colour):
            if not found[area].all():
                found[_padded(_box_behind(rgb, area) or area, 3)] = True
    return found if found.any() else None


class _Colour(NamedTuple):
    """Levels of a colour's strength, which is 255 where it is pure."""

    thresholds: tuple[int, ...]
    """A low one keeps thin strokes whole, and a high one parts letters from tissue like them."""
    least: int
    """What the middle of a stroke reaches, even if it is thin and saved as JPEG."""
    is_in_tissue: bool = False
    """Whether tissue shows it pure, so that a lone shape proves nothing."""


def _graphic_colours(rgb: NDArray[np.uint8], has_black: bool) -> Iterator[tuple[Strength, _Colour]]:
    red, green, blue = (np.asarray(band) for band in Image.fromarray(rgb).split())

    def excess(one: Strength, other: Strength) -> Strength:
        return np.maximum(one, other) - other

    purple = np.minimum(red, blue)
    yield ~np.maximum(red, green), _Colour((150, 215, 242), 225, has_black)  # black and blue
    yield np.minimum(purple, green), _Colour((170, 232, 246), 246, is_in_tissue=True)  # white
    yield excess(green, purple), _Colour((60,), 90)  # green, yellow, orange and cyan
    yield excess(red, np.maximum(green, blue)), _Colour((80, 160), 120)
    yield excess(purple, green), _Colour((130, 190), 170)  # magenta


def _drawn_in(strength: Strength, colour: _Colour) -> Iterator[Area]:
    """The bars and words of one colour."""
    above, below = strength[:-2], strength[2:]
    stronger = np.maximum(above, below)
    step = _FAINT if colour.is_in_tissue else _STRONG  # white is drawn over pale tissue too
    is_edge = (stronger >= colour.least) & (stronger - np.minimum(above, below) >= step)
    if np.count_nonzero(is_edge) < _MIN_LETTER_PX:
        return
    for threshold in colour.thresholds:
        shapes = _Shapes(strength, threshold, is_edge, colour)
        bars = list(shapes.bars())
        yield from bars
        yield from shapes.words(bars)


class _Shapes:
    """The connected shapes in which a colour is over a threshold."""

    def __init__(self, strength: Strength, threshold: int, is_edge: Mask, colour: _Colour) -> None:
        self._strength, self._colour, self._side = strength, colour, max(strength.shape)
        self._labels, count = ndimage.label(strength >= threshold, np.ones((3, 3)))
        spans = [(y.start, y.stop, x.start, x.stop) for y, x in ndimage.find_objects(self._labels)]
        self._top, self._bottom, self._left, self._right = np.array(spans, int).reshape(-1, 4).T
        self._width, self._height = self._right - self._left, self._bottom - self._top
        beside_edge = np.maximum(self._labels[:-2][is_edge], self._labels[2:][is_edge])
        self._is_sharp = np.bincount(beside_edge, minlength=count + 1)[1:] >= self._width / 2

    def bars(self) -> Iterator[Area]:
        """Solid, hollow or with ticks: each has an upper and a lower edge that are ruled."""
        is_long = self._width >= np.maximum(3 * self._height, max(30, _MIN_BAR * self._side))
        is_thin = self._height <= _MAX_BAR_HEIGHT * self._side
        ruled = 0.92 if self._colour.is_in_tissue else 0.65  # a cleft may be nearly straight
        for shape in np.flatnonzero(self._is_sharp & is_long & is_thin).tolist():
            steps = np.diff(self._pixels(shape).astype(float), axis=0).mean(axis=1)
            if min(steps.max(), -steps.min()) > ruled and self._stands_out([shape], by_bar=True):
                yield self._area([shape])

    def words(self, bars: list[Area]) -> Iterator[Area]:
        """Three letters on a baseline, or any by a bar, or a large one that names a panel."""
        top, bottom, width, height = self._top, self._bottom, self._width, self._height
        is_small = (height <= _MAX_LETTER * self._side) & (width <= 5 * height)
        fewest = 4 if self._colour.is_in_tissue else 3
        unused = self._is_sharp & is_small & (height >= _MIN_LETTER_PX)
        for shape in sorted(np.flatnonzero(unused).tolist(), key=lambda shape: -height[shape]):
            if not unused[shape]:
                continue
            size = height[shape]
            is_level = abs(bottom - bottom[shape]) <= 1 + size // 25
            line = self._chain(shape, unused & is_level & (height >= 0.6 * size), 2 * size)
            unused[shape] = False
            is_caption = any(_overlap(_padded(self._area(line), 2 * size), bar) for bar in bars)
            is_word = len(line) >= fewest and np.diff(np.sort(top[line])).min() <= 1
            is_line = is_caption or (is_word and self._are_alone(line))
            if is_line and self._is_writing(line, by_bar=is_caption):
                unused[line] = False
                yield self._whole_line(line)
            elif self._is_panel_letter(shape) and self._is_writing([shape], by_bar=False):
                yield self._area(line)

    def _whole_line(self, letters: NDArray) -> Area:
        """With descenders, as of the µ, punctuation and the pieces of broken letters."""
        rows, columns = self._area(letters)
        size = rows.stop - rows.start
        is_beside = (self._top >= rows.start - size / 2) & (self._bottom <= rows.stop + size / 2)
        is_beside &= self._left >= columns.start - 3 * size
        is_beside &= self._right <= columns.stop + 3 * size
        return self._area(self._chain(letters[0], is_beside & self._is_sharp, 2 * size))

    def _chain(self, shape: int, among: Mask, gap: float) -> NDArray:
        """The shapes that can be reached from one, sideways, over gaps no wider than `gap`."""
        shapes = np.flatnonzero(among)
        shapes = shapes[np.argsort(self._left[shapes])]
        gaps = self._left[shapes][1:] - np.maximum.accumulate(self._right[shapes])[:-1]
        run = np.append(0, np.cumsum(gaps > gap))
        return shapes[run == run[shapes == shape]]

    def _is_writing(self, shapes: Shapes, by_bar: bool) -> bool:
        """Whether they are strokes that stand out. Nuclei, lumens and fat cells are blobs."""
        thickness = []
        for pixels in map(self._pixels, shapes):
            outline = sum(np.count_nonzero(np.diff(pixels, axis=axis)) for axis in (0, 1))
            thickness.append(2 * pixels.sum() / outline / (len(pixels) - 2))
        return bool(np.median(thickness) <= 0.28) and self._stands_out(shapes, by_bar)

    def _are_alone(self, shapes: Shapes) -> bool:
        """Whether they are most of what has their colour around there."""
        labels = self._labels[_padded(self._area(shapes), self._height[shapes].max() // 3)]
        return bool(np.isin(labels, np.add(shapes, 1)).sum() > 0.55 * np.count_nonzero(labels))

    def _is_panel_letter(self, shape: int) -> bool:
        """Whether it is large, no wider than a letter, and of the pure colour."""
        is_large = self._height[shape] >= max(20, _MIN_LONE_LETTER * self._side)
        is_narrow = self._width[shape] <= 1.5 * self._height[shape]
        if self._colour.is_in_tissue or not (is_large and is_narrow):
            return False
        strength = self._strength[self._area([shape])][self._pixels(shape)[1:-1, 1:-1]]
        return bool(np.median(strength) >= 245) and self._are_alone([shape])

    def _stands_out(self, shapes: Shapes, by_bar: bool) -> bool:
        """Whether their surroundings are far from their colour, from two pixels on.

        In tissue a colour fades away, and has its like nearby.
        """
        area = _padded(self._area(shapes), max(6, self._height[shapes].max() // 2))
        strength, labels = self._strength[area], self._labels[area]
        own = np.quantile(strength[np.isin(labels, np.add(shapes, 1))], 0.8)
        around = strength[~ndimage.binary_dilation(labels > 0, iterations=2)]
        if own < self._colour.least or len(around) < labels.size / 4:
            return False
        share, contrast = (0.5, _FAINT) if by_bar else (0.9, _STRONG)
        return bool(own - np.quantile(around, share) >= contrast)

    def _pixels(self, shape: int) -> Mask:
        """With a margin of one pixel."""
        return np.pad(self._labels[self._area([shape])] == shape + 1, 1)

    def _area(self, shapes: Shapes) -> Area:
        rows = slice(self._top[shapes].min(), self._bottom[shapes].max())
        return rows, slice(self._left[shapes].min(), self._right[shapes].max())


def _box_behind(rgb: NDArray[np.uint8], area: Area) -> Area | None:
    """The rectangle of one flat colour on which some lettering lies, if there is one."""
    frame = np.zeros(rgb.shape[:2], bool)
    frame[_padded(area, 3)] = True
    frame[_padded(area, 2)] = False
    if not frame.any():
        return None
    grey = np.asarray(Image.fromarray(rgb).convert("L"), np.int16)
    is_alike = abs(grey - int(np.median(grey[frame]))) <= 10
    if is_alike[frame].mean() < 0.5:
        return None
    labels = ndimage.label(is_alike)[0]
    behind = labels == np.bincount(labels[frame], labels[frame] > 0).argmax()
    box = _usual_span(behind.T), _usual_span(behind)
    inside = behind[box][2:-2, 2:-2]
    if not 0 < inside.size <= _MAX_BOX_AREA * behind.size:
        return None
    rim = np.concatenate([inside[0], inside[-1], inside[:, 0], inside[:, -1]])
    return box if rim.mean() > 0.8 else None


def _usual_span(mask: Mask) -> slice:
    """The columns that most of its rows span. A box may run into tissue of its own shade."""
    rows = mask[mask.any(axis=1)]
    before, after = (int(np.median(each.argmax(axis=1))) for each in (rows, rows[:, ::-1]))
    return slice(before, mask.shape[1] - after)


def _padded(area: Area, margin: int) -> Area:
    rows, columns = (slice(max(span.start - margin, 0), span.stop + margin) for span in area)
    return rows, columns


def _overlap(one: Area, other: Area) -> bool:
    return all(a.start < b.stop and b.start < a.stop for a, b in zip(one, other, strict=True))
