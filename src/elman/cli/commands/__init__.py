"""One module per command: it parses options, calls the library and prints."""
