class InputError(ValueError):
    """A user's file, message or setting cannot be used. The text is one sentence that names the cause."""
