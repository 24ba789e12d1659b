"""The stages joined up: what the panel, the console and the command line all end up calling."""
