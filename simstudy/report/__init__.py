"""Figures, pages and terminal tables. They read results, and never simulate."""
