"""Makes torch.cuda show the policy's GPU to a setup.py, and to nobody else.

Every Python under nvcc-shim loads this, so it imports nothing at its start that Python has not loaded already.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import FrameType, ModuleType, SimpleNamespace

NVIDIA_SMI = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "gpus", "nvidia-smi")
UUID_OF_SHOWN_GPU = "GPU-00000000-0000-0000-0000-000000000000"


def is_setup_py(frame: "FrameType") -> bool:
    return os.path.basename(str(frame.f_globals.get("__file__"))) == "setup.py"


def runs_under_setup_py() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and not is_setup_py(frame):
        frame = frame.f_back
    return frame is not None


def shown_gpu() -> "SimpleNamespace | None":
    """Asks the stand-in for nvidia-smi, so that both tell one story. Returns None if that shows the real machine."""
    import subprocess
    from types import SimpleNamespace

    question = [NVIDIA_SMI, "--query-gpu=uuid,compute_cap,name", "--format=csv,noheader"]
    answer = subprocess.run(question, capture_output=True, text=True).stdout.strip().split(", ")
    if answer[0] != UUID_OF_SHOWN_GPU:
        return None
    major, minor = map(int, answer[1].split("."))
    return SimpleNamespace(name=answer[2], major=major, minor=minor)


def show_gpu_in(cuda: "ModuleType") -> None:
    from functools import lru_cache, wraps

    # What has no true answer, such as the size of the memory, stays an error.
    answers: dict[str, Callable[[SimpleNamespace], object]] = {
        "is_available": lambda gpu: True,
        "device_count": lambda gpu: 1,
        "current_device": lambda gpu: 0,
        "get_device_capability": lambda gpu: (gpu.major, gpu.minor),
        "get_device_name": lambda gpu: gpu.name,
        "get_device_properties": lambda gpu: gpu,
    }
    cached_gpu = lru_cache(maxsize=None)(shown_gpu)

    def replace(name: str) -> None:
        real = getattr(cuda, name)

        @wraps(real)
        def function(*arguments: object, **keywords: object) -> object:
            gpu = cached_gpu() if is_setup_py(sys._getframe(1)) else None
            return answers[name](gpu) if gpu else real(*arguments, **keywords)

        setattr(cuda, name, function)

    for name in answers:
        replace(name)


class TorchFinder:
    """Lets the other finders find torch.cuda, and changes it once it is loaded, if a setup.py is importing it."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name != "torch.cuda":
            return None
        from importlib.util import find_spec

        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]
        spec = find_spec(name)
        is_for_cuda = getattr(sys.modules.get("torch.version"), "cuda", True)
        if spec and spec.loader and is_for_cuda and runs_under_setup_py():
            load = spec.loader.exec_module

            def load_and_change(module: "ModuleType") -> None:
                load(module)
                show_gpu_in(module)

            spec.loader.exec_module = load_and_change  # type: ignore[method-assign]
        return spec


def wait_for_import() -> None:
    sys.meta_path.insert(0, TorchFinder())
