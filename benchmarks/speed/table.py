"""A Markdown table, printed a row at a time."""

NAME_WIDTH, LEAST_WIDTH = 44, 9


class Table:
    def __init__(self, title: str, *headings: str) -> None:
        self._widths = [max(len(heading), LEAST_WIDTH) for heading in headings]
        print()
        self.row(title, *headings)
        self.row("-" * NAME_WIDTH, *("-" * (width - 1) + ":" for width in self._widths))

    def row(self, name: str, *cells: object) -> None:
        padded = (str(cell).rjust(width) for cell, width in zip(cells, self._widths, strict=True))
        print(f"| {name:{NAME_WIDTH}} | {' | '.join(padded)} |", flush=True)
