"""Whether this process is the command, which ends after one call, or a caller's own program."""

is_the_command = False
