"""Proofs of dominance between two spherical rules, in exact arithmetic and rigorous enclosures."""
