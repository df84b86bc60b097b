"""A small paid study against a stand-in, on a scratch copy of a project."""
