"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file, cloud or setting cannot be used. The message is one line that names the cause."""
