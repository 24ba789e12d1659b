"""The linear shape model that registration and generators share."""
