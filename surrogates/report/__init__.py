"""A self-contained HTML report on a comparison and its best model."""

from .page import write_report

__all__ = ["write_report"]
