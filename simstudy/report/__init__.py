"""Figures, pages and terminal tables. They read results, and never simulate."""

from importlib import import_module


def warm_up() -> None:
    """Import all that a study's report needs."""
    for name in ("figures", "pages"):
        import_module(f"{__name__}.{name}")
    import_module("matplotlib.backends.backend_pdf")
