class EightwayError(Exception):
    """A failure, with a `reason` to compare. Its `str` is safe to print; `message` may not be."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        text = f"{self.message} ({self.reason})"
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)

    def _copy(self) -> "EightwayError":
        """For raising a stored error: one that is raised again and again grows its traceback."""
        return EightwayError(self.reason, self.message)


def malformed(what: str) -> EightwayError:
    return EightwayError("protocol", f"The other side sent {what}.")
