"""The version of rltui. The build reads it from here."""

__version__ = "1.1.0"
