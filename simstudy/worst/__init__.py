"""The worst mean for a rule: by proof, by exact risks, or by search."""
