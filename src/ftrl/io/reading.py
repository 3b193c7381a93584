"""The options for reading files. The command line imports this, so it loads no kernels."""

from dataclasses import dataclass

from ftrl.errors import FtrlError
from ftrl.options import names_of


def is_given(value: object) -> bool:
    """Say whether an option for reading has a value. It may be an array of names."""
    return value is not None and not (isinstance(value, tuple) and not value)


@dataclass(frozen=True)
class Reading:
    """How to read files. What is left as None is worked out from each file."""

    format: str | None = None
    separator: str | None = None
    header: bool | None = None
    columns: tuple[str, ...] = ()  # names for the columns of a file without a header
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", names_of(self.columns))
        choices = {"decimal": (".", ","), "date_order": ("dmy", "mdy")}
        for name, allowed in choices.items():
            if getattr(self, name) not in (None, *allowed):
                raise FtrlError(f"{name} must be one of {allowed}, got {getattr(self, name)!r}")
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise FtrlError(f"separator must be one ASCII character, got {self.separator!r}")
