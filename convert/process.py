"""What is known of this process."""

is_the_command = False  # which ends after one call, and not a caller's own program
has_run_a_plugin = False
