"""Lets a project's code run without changing anything outside one scratch folder.

`landlock` has the kernel refuse such changes. `syscalls` shows hostfit each one that is tried,
which covers what Landlock leaves open. `mirror` gives the project a copy to change. `sandbox` joins
them. None needs root or a user namespace, which Docker and Ubuntu 24.04 deny.
"""
