"""Errors whose message is written for the user, and is shown without a traceback."""


class WorkbenchError(Exception):
    """A request that cannot be met. The message names the cause and, where one exists, the fix."""


class FormatError(WorkbenchError):
    """A file that cannot be understood."""


class ModelError(WorkbenchError):
    """A model that cannot be found, downloaded, reached or used."""
