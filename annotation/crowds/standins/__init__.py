"""Local stand-ins for MTurk and Prolific, written from their published contracts. No Django."""
