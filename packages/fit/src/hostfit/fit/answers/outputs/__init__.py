"""The files that a command writes: finding them, reading them, and putting them back."""
