"""In a module of its own, so that any part of the package can import it."""

__version__ = "1.2.0"
