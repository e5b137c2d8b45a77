"""The commands, one to a file. They import nothing heavy until they run, so that help is quick."""
