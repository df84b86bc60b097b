"""What owners see, and the accounts that let people in."""
