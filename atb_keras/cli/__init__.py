"""The `atb` command. Commands parse options, call the library and print."""
