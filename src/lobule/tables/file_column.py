"""Finding the column of a manifest that names its files."""

from lobule.tables.sheet import Sheet

PATH_NAMES = (
    "path", "file path", "slide path", "file", "filename", "slide", "image", "picture", "wsi",
)  # fmt: skip


def file_column(sheet: Sheet, suffixes: tuple[str, ...]) -> str | None:
    """A column named "slide" may hold only ids, so file names count for more than headings."""
    with_files = [
        column.name
        for column in sheet.cells.head(1000)
        if any(cell.lower().endswith(suffixes) for cell in column.drop_nulls())
    ]
    named = (column for name in PATH_NAMES if (column := sheet.find(name)) in with_files)
    return next(named, with_files[0] if len(with_files) == 1 else None)
