"""What each subcommand does: thin doors to the apps' own functions."""
