"""How a long job tells its caller what is happening."""


class Observer:
    """Override what you want to show."""

    def started(self, stage: str) -> None: ...

    def progress(self, done: float, total: float, text: str) -> None:
        """A total of 0 means that it is not known."""

    def notice(self, text: str) -> None: ...
