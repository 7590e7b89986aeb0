"""The public functions, one for each verb of the command line."""
