"""One module a command, each with a click command of its own name. They import the library only when run."""
