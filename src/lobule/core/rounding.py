"""Numbers as every interface shows them."""


def two_places(score: float) -> str:
    """A score to two places, rounded down so that one below the line never reads as on it."""
    return f"{int(score * 100 + 1e-9) / 100:.2f}"
