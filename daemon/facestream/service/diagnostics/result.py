"""The result of one of `doctor`'s checks."""

from typing import Literal, NamedTuple


class CheckResult(NamedTuple):
    level: Literal["ok", "warn", "FAIL"]
    subject: str
    message: str
