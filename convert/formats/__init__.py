"""A folder for each format. `table` lists them, and is all that other code imports."""
