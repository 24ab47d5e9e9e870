"""The errors that commands print as one message, without a traceback."""


class InputError(ValueError):
    """The user's input cannot be used; the message names the cause. Commands exit with 2."""


class RunError(RuntimeError):
    """A run or a build failed for a reason that the message names. Commands exit with 1."""
