"""The door for PyTorch's products: an extension, which a hook loads into the program's PyTorch.

`hook.py` and `load.py` run in the program's Python, and hostfit never imports them.
"""
