"""The methods by which IPython displays a value."""

from typing import Any


class Displayed:
    """For reports and diagnoses. The renderer lies above them, and is imported when first asked."""

    def _repr_markdown_(self: Any) -> str:
        from envprobe.render.notebook import as_markdown

        return as_markdown(self)

    def _repr_pretty_(self: Any, printer: Any, cycle: bool) -> None:
        from envprobe.render.notebook import as_text

        printer.text(as_text(self))
