"""Tables and models from files and servers."""

import lazy_loader

# The stub beside this file lists the names. Reading a file should not load an HTTP client.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
