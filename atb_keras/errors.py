"""The one exception that users are meant to read."""


class AtbError(Exception):
    """A problem with the user's files or request. Its text is one line: the file, the cause and the mend."""
