"""Python runs this at its start, as this directory is on PYTHONPATH. Even Python 2 must be able to read it."""

import os
import sys

here = os.path.dirname(os.path.abspath(__file__))
if sys.version_info[:2] >= (3, 7):
    import nvcc_shim_torch

    nvcc_shim_torch.wait_for_import()

# The user's own sitecustomize comes next, and takes this one's place. Without one, the import must still find a module.
sys.path[:] = [directory for directory in sys.path if os.path.abspath(directory) != here]
this_module = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    sys.modules["sitecustomize"] = this_module
    if "sitecustomize" not in str(error):
        raise
