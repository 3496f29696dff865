"""A fit as a profile: saved, read back, and measured again."""
