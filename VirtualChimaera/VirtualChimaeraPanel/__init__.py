"""The panel, the scene code and the worker of the VirtualChimaera module."""
