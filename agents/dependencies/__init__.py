"""Reviews changes to dependencies by code: what was added or moved, its advisories, and signs of tampering."""
