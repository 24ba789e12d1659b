"""The virtual-chimaera command."""
