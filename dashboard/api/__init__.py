"""Version 1 of the API: another door to the functions and forms behind the pages."""
