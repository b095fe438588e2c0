"""The command line: arguments, progress and exit status. Results go to standard output, and the rest to standard
error."""
