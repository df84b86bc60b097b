"""Everything that needs torch or transformers. A web process never imports this package."""
