"""One module per file format. Readers convert to the library's frame, and writers from it."""
