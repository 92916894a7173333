"""The first release's home of `read_named_cases`. The readers are in `readers`."""

from .readers import read_named_cases

__all__ = ["read_named_cases"]
