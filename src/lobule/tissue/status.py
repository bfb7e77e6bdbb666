"""What an area of a slide is, as far as examining it goes."""

from enum import IntEnum


class Status(IntEnum):
    """The numbers are stored in results."""

    GLASS = 0
    TISSUE = 1
    INK = 2
    BLUR = 3
    UNREAD = 4
    OUTSIDE_MASK = 5
    NOT_ASSESSED = 6
    UNFAMILIAR = 7


LEFT_OUT = tuple(status for status in Status if status != Status.TISSUE)
UNSEEN = {
    Status.INK: "under ink",
    Status.BLUR: "blurred",
    Status.UNREAD: "unreadable",
    Status.OUTSIDE_MASK: "outside the mask",
    Status.UNFAMILIAR: "unlike what the model learned from",
}
"""Tissue that was left out, in words."""
