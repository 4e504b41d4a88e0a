"""EasyBuild hooks that build under nvcc-shim and verify what was installed.

Use it with ``eb --hooks=nvcc_shim_hooks.py``. A site with hooks of its own imports this module and calls each
``*_hook`` function from its own of that name. The targets are EasyBuild's cuda-compute-capabilities; every other
setting comes from the NVCC_SHIM_* variables or the file that NVCC_SHIM_CONFIG names.
"""

import json
import mmap
import os
import re
import shlex
import shutil
import subprocess
import threading
from typing import Any, Dict, List, Optional, Sequence, Union

from easybuild.tools.build_log import EasyBuildError, print_warning
from easybuild.tools.config import build_option, install_path, log_path

# `nvcc-shim easybuild-hook` puts its own path here. Where that is gone, nvcc-shim comes from PATH.
PRINTED_BY = ""
CUDA_NAMES = ("CUDA", "CUDAcore")
JOURNAL_NAME = "nvcc-shim-journal.jsonl"
VERIFY_OPTIONS = {
    "cuda_sanity_check_strict": "--strict",
    "cuda_sanity_check_accept_ptx_as_devcode": "--accept-ptx-as-sass",
    "cuda_sanity_check_accept_missing_ptx": "--accept-missing-ptx",
}

Command = Union[str, Sequence[str]]


def _run(*arguments: str, check: bool = True) -> "subprocess.CompletedProcess[str]":
    program = PRINTED_BY if os.access(PRINTED_BY, os.X_OK) else shutil.which("nvcc-shim")
    if not program:
        raise EasyBuildError("nvcc-shim is not on PATH; install it, or print the hooks file again")
    result = subprocess.run(
        [program, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8", errors="replace"
    )
    if check and result.returncode != 0:
        raise EasyBuildError("%s", result.stderr.strip())
    return result


def _capabilities(easyblock: Any) -> List[str]:
    return list(build_option("cuda_compute_capabilities") or easyblock.cfg["cuda_compute_capabilities"] or [])


def _is_wanted(easyblock: Any) -> bool:
    """Whether the installation has capabilities, and CUDA as a dependency or in its toolchain."""
    names = {dependency["name"] for dependency in easyblock.cfg.dependencies() + (easyblock.toolchain.tcdeps or [])}
    names.update(module.split("/")[0] for module in easyblock.toolchain.toolchain_dep_mods or [])
    return bool(_capabilities(easyblock) and names.intersection(CUDA_NAMES)) and not build_option("extended_dry_run")


def _cuda_root_variable() -> Optional[str]:
    variables = ("EBROOT" + name.upper() for name in CUDA_NAMES)
    return next((name for name in variables if os.path.exists(os.environ.get(name, os.devnull) + "/bin/nvcc")), None)


def _kept_journal(easyblock: Any) -> str:
    return os.path.join(easyblock.installdir, log_path(ec=easyblock.cfg), JOURNAL_NAME)


def _default_ptx(capabilities: List[str]) -> str:
    """EasyBuild's check wants PTX for the highest capability exactly, suffix and all."""
    highest = max(capabilities, key=lambda name: ([int(part) for part in re.findall(r"\d+", name)], name))
    return "highest" if highest[-1].isdigit() else "highest," + highest


def _given_settings() -> Dict[str, str]:
    """What the variables and the policy file say. A fault in them shows when they are used."""
    settings = json.loads(_run("doctor", "--json", check=False).stdout or '{"settings": {}}')["settings"]
    return {name: setting["value"] for name, setting in settings.items()}


def _options(easyblock: Any, given: Dict[str, str], **more_defaults: str) -> List[str]:
    """EasyBuild's capabilities, and a default wherever the site has said nothing."""
    capabilities = _capabilities(easyblock)
    defaults = {"cuda-ptx-architectures": _default_ptx(capabilities), "on-conflict": "try", **more_defaults}
    options = [f"--{name}={value}" for name, value in defaults.items() if name not in given]
    return ["--cuda-compute-capabilities=" + ",".join(capabilities), *options]


def _verify(easyblock: Any) -> None:
    installdir, journal = os.path.realpath(easyblock.installdir), _kept_journal(easyblock)
    options = _options(easyblock, _given_settings())
    options += [option for name, option in VERIFY_OPTIONS.items() if build_option(name)]
    for path in easyblock.cfg["cuda_sanity_ignore_files"]:
        options.append(
            "--ignore=" + re.sub(r"([][*?{}!\\])", r"\\\1", os.path.realpath(os.path.join(installdir, path)))
        )
    options.append("--journal=" + (journal if os.path.exists(journal) else os.devnull))
    result = _run("verify", *options, installdir, check=False)
    verdict = "nvcc-shim verify: " + result.stdout + result.stderr
    if result.returncode == 0 or result.stdout.startswith("COULD NOT JUDGE: no device code"):
        easyblock.log.info("%s", verdict)
    elif build_option("cuda_sanity_check_error_on_failed_checks"):
        raise EasyBuildError("%s", verdict)
    else:
        print_warning("%s", verdict, log=easyblock.log)


def _mentions(path: str, text: bytes) -> bool:
    if os.path.islink(path):
        return text in os.fsencode(os.readlink(path))
    if not os.path.isfile(path) or os.path.getsize(path) == 0 or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
        return contents.find(text) >= 0


class _Build:
    """One installation under the shim."""

    def __init__(self, easyblock: Any, root_variable: str) -> None:
        self.log = easyblock.log
        self.installdir: str = easyblock.installdir
        self.root_variable = root_variable
        self.cuda_root = os.environ[root_variable]
        # Beside the installations and not under /tmp, so that a path which one of them keeps stays valid.
        self.directory = os.path.join(install_path("software"), ".nvcc-shim", *easyblock.full_mod_name.split("/"))
        self.bin = os.path.join(self.directory, "bin")
        self.journal, self.kept_journal = os.path.join(self.directory, JOURNAL_NAME), _kept_journal(easyblock)
        self.displaced: Dict[str, Optional[str]] = {}
        given = _given_settings()
        self.site_journal = given.get("journal")
        self.settings = _options(easyblock, given, nvcc=os.path.join(self.cuda_root, "bin", "nvcc"))

        installed = _run("install", *self.settings, "--journal", self.journal, self.directory)
        self.log.info("nvcc-shim: %s%s", installed.stdout, installed.stderr)
        open(self.journal, "w").close()
        # With --skip, earlier files stay in the installation, and so must their exceptions.
        if build_option("skip") and os.path.exists(self.kept_journal):
            shutil.copyfile(self.kept_journal, self.journal)
        self.variables: Dict[str, str] = json.loads(_run("env", "--format=json", self.directory).stdout)
        del self.variables["PATH"]
        self.variables[self.root_variable] = self.directory
        self.variables["NVCC_SHIM_CUDA_COMPUTE_CAPABILITIES"] = ",".join(_capabilities(easyblock))

    def is_active(self) -> bool:
        return os.environ.get(self.root_variable) == self.directory

    def _path_without_shim(self) -> List[str]:
        return [entry for entry in os.environ.get("PATH", os.defpath).split(os.pathsep) if entry != self.bin]

    def activate(self) -> None:
        if self.variables and not self.is_active():
            self.displaced = {name: os.environ.get(name) for name in self.variables}
            os.environ.update(self.variables)
            os.environ["PATH"] = os.pathsep.join([self.bin, *self._path_without_shim()])

    def deactivate(self) -> None:
        for name, ours in self.variables.items():
            if os.environ.get(name) == ours:
                del os.environ[name]
                original = self.displaced.get(name)
                if original is not None:
                    os.environ[name] = original
        os.environ["PATH"] = os.pathsep.join(self._path_without_shim())

    def redirect(self, command: Command) -> Command:
        """EasyBuild resets the environment for each extension, and gives parallel ones a copy of it."""
        real = re.compile(re.escape(os.path.join(self.cuda_root, "bin", "nvcc")) + r"(?![\w.-])")
        shim = os.path.join(self.bin, "nvcc")
        in_main_thread = threading.current_thread() is threading.main_thread()
        inherits = in_main_thread and self.is_active()
        if in_main_thread:
            self.activate()
        if not isinstance(command, str):
            return [real.sub(lambda _: shim, word) for word in command]
        # The real path may stand inside quotes, where only a word that needs none can take its place.
        if shlex.quote(shim) == shim:
            command = real.sub(lambda _: shim, command)
        exports = " ".join(f"{name}={shlex.quote(value)}" for name, value in self.variables.items())
        return command if inherits else f'export {exports} PATH={shlex.quote(self.bin)}:"$PATH"; {command}'

    def finish(self) -> None:
        """Leaves the environment, logs the report, and keeps the shim only if an installed file names it."""
        if not self.variables:
            return
        self.deactivate()
        self.variables = {}
        self.log.info("nvcc-shim report:\n%s", _run("report", self.journal).stdout)
        if self.site_journal:
            try:
                with open(self.journal, "rb") as calls, open(self.site_journal, "ab", buffering=0) as site:
                    site.write(calls.read())
            except OSError as error:
                print_warning("nvcc-shim: cannot add to the journal: %s", error, log=self.log)
        os.makedirs(os.path.dirname(self.kept_journal), exist_ok=True)
        shutil.move(self.journal, self.kept_journal)

        spellings = {os.fsencode(self.directory), os.fsencode(os.path.realpath(self.directory))}
        paths = (os.path.join(top, name) for top, dirs, files in os.walk(self.installdir) for name in dirs + files)
        keepers = [path for path in paths if any(_mentions(path, text) for text in spellings)]
        if keepers:
            _run("install", *self.settings, self.directory)
            listing = "\n  ".join(sorted(keepers))
            print_warning("nvcc-shim: keep %s, which these files name:\n  %s", self.directory, listing, log=self.log)
        else:
            shutil.rmtree(self.directory)


_build: Optional[_Build] = None


def post_prepare_hook(self: Any, *args: Any, **kwargs: Any) -> None:
    """Installs and activates a shim, if this installation uses CUDA and has capabilities."""
    global _build
    # Iterations and the components of a bundle prepare again for the same installation.
    if _build is None or _build.installdir != self.installdir:
        root_variable = _cuda_root_variable()
        builds = _is_wanted(self) and not (build_option("sanity_check_only") or build_option("module_only"))
        _build = _Build(self, root_variable) if root_variable and builds else None
    if _build:
        _build.activate()


def pre_run_shell_cmd_hook(cmd: Command, *args: Any, **kwargs: Any) -> Optional[Command]:
    """Returns the command to run instead, or None. A site's own hook must return it in turn."""
    redirected = _build.redirect(cmd) if _build and _build.variables else cmd
    return None if redirected == cmd else redirected


def pre_sanitycheck_hook(self: Any, *args: Any, **kwargs: Any) -> None:
    """Verifies the installation before EasyBuild's own check, which may end the build."""
    if _build:
        _build.finish()
    if _is_wanted(self):
        _verify(self)


def pre_module_hook(self: Any, *args: Any, **kwargs: Any) -> None:
    """Ends the shim's part, also where the sanity check was skipped."""
    if _build:
        _build.finish()


def module_write_hook(self: Any, filepath: str, module_txt: str, *args: Any, **kwargs: Any) -> Optional[str]:
    """Returns the module with the toolkit's path for the shim's, or None. A site's own hook must return it in turn."""
    if _build and _build.directory in module_txt:
        return module_txt.replace(_build.directory, _build.cuda_root)
    return None


def post_easyblock_hook(self: Any, *args: Any, **kwargs: Any) -> None:
    """Forgets the installation. After a failure its shim stays, for EasyBuild's debugging scripts."""
    global _build
    if _build:
        _build.deactivate()
    _build = None
