"""Tab 4, with a module for each of its views."""

from rltui.tui.tabs.compare.tab import CompareTab

__all__ = ["CompareTab"]
