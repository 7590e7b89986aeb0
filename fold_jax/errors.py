"""The one exception that users are meant to see."""


class FoldJaxError(Exception):
    """A mistake that the user can mend. Its message is one line that names the file and the cause."""
