"""The commands and their options. Each imports its work only when it is called."""
