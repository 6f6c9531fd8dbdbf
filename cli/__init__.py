"""The `kst` command. Each module parses, calls the library and prints."""
