"""EasyBuild hooks that build under nvcc-shim and verify what was installed, for EasyBuild 4.9 and later.

Use it with ``eb --hooks=nvcc_shim_hooks.py``; ``nvcc-shim easybuild-hook --with FILE`` adds a site's own hooks. The
targets are EasyBuild's cuda-compute-capabilities; every other setting comes from the NVCC_SHIM_* variables or the file
that NVCC_SHIM_CONFIG names.
"""

import glob
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from typing import Any, Callable, Dict, Iterator, List, Optional, Sequence, Set, Union

from easybuild.tools.build_log import EasyBuildError, print_warning
from easybuild.tools.config import build_option, install_path, log_path, update_build_option
from easybuild.tools.hooks import KNOWN_HOOKS, load_hooks

# `nvcc-shim easybuild-hook` fills these in. Where the first does not run, nvcc-shim comes from PATH.
PRINTED_BY = ""
SITE_HOOKS = ""
CUDA_NAMES = ("CUDA", "CUDAcore")
MODULES_TOOLS = ("lmod", "spider", "modulecmd", "modulecmd.tcl")
JOURNAL_NAME = "nvcc-shim-journal.jsonl"
VERIFY_OPTIONS = {
    "cuda_sanity_check_strict": "--strict",
    "cuda_sanity_check_accept_ptx_as_devcode": "--accept-ptx-as-sass",
    "cuda_sanity_check_accept_missing_ptx": "--accept-missing-ptx",
}

Command = Union[str, Sequence[str]]


def _run(*arguments: str, check: bool = True) -> "subprocess.CompletedProcess[str]":
    """Runs nvcc-shim and returns what it printed. With check, a failure ends the installation."""
    for program in (PRINTED_BY, shutil.which("nvcc-shim") or ""):
        try:
            result = subprocess.run([program, *arguments], capture_output=True, encoding="utf-8", errors="replace")
        except OSError:
            continue
        if check and result.returncode != 0:
            raise EasyBuildError("%s", result.stderr.strip())
        return result
    raise EasyBuildError("nvcc-shim is not on PATH; install it, or print the hooks file again")


def _json(command: str, *arguments: str) -> Any:
    """Returns the JSON document that a command of nvcc-shim prints, whatever its exit status."""
    result = _run(command, "--json", *arguments, check=False)
    if not result.stdout:
        raise EasyBuildError("%s", result.stderr.strip())
    return json.loads(result.stdout)


def _capabilities(easyblock: Any) -> List[str]:
    given = build_option("cuda_compute_capabilities") or easyblock.cfg["cuda_compute_capabilities"] or []
    return re.findall(r"[^,;\s]+", given if isinstance(given, str) else ",".join(map(str, given)))


def _is_wanted(easyblock: Any) -> bool:
    """Returns true if the installation uses CUDA and has compute capabilities."""
    toolchain = easyblock.toolchain
    names = [dependency["name"] for dependency in easyblock.cfg.dependencies() + (toolchain.tcdeps or [])]
    # The easyconfig's own text also shows a CUDA that is an external module, or that --filter-deps took out.
    text = repr(names + list(toolchain.toolchain_dep_mods or [])) + easyblock.cfg.rawtxt
    has_cuda = re.search(r"""['"/](cuda|nvhpc|nvidia-compilers)""", text, re.IGNORECASE) or shutil.which("nvcc")
    is_exempt = easyblock.name in CUDA_NAMES or build_option("extended_dry_run")
    return bool(has_cuda and _capabilities(easyblock)) and not is_exempt


def _easyconfig_option(easyblock: Any) -> str:
    return f"--easyconfig={easyblock.name}-{easyblock.version}"


def _given(easyblock: Any) -> Dict[str, str]:
    """Returns the settings from the variables and the policy file. A bad value is reported when it is used."""
    settings = _json("doctor", "--no-compile", _easyconfig_option(easyblock))["settings"]
    return {name: setting["value"] for name, setting in settings.items()}


def _options(easyblock: Any) -> List[str]:
    """Returns the shim's options: EasyBuild's capabilities, and a default for each setting that the site leaves out."""
    capabilities = _capabilities(easyblock)
    given = _given(easyblock)
    # EasyBuild's check wants PTX for the highest capability exactly, suffix and all.
    highest = max(capabilities, key=lambda name: ([int(part) for part in re.findall(r"\d+", name)], name))
    ptx = "highest" if highest[-1].isdigit() else "highest," + highest
    defaults = {"cuda-ptx-architectures": ptx, "on-conflict": "try", "nvcc": "any", "intercept": "on"}
    options = [f"--{name}={value}" for name, value in defaults.items() if name not in given]
    return [_easyconfig_option(easyblock), "--cuda-compute-capabilities=" + ",".join(capabilities), *options]


def _kept_journal(easyblock: Any) -> str:
    return os.path.join(easyblock.installdir, log_path(ec=easyblock.cfg), JOURNAL_NAME)


def _mirror(easyblock: Any) -> str:
    """Returns a shim directory beside the installations, so that it stays valid if one of them keeps its path."""
    return os.path.join(install_path("software"), ".nvcc-shim", easyblock.full_mod_name.replace("/", "-"))


def _names_in(directory: str) -> Iterator[str]:
    """Yields the path of every file, also through a link such as lib64, since EasyBuild's check follows those."""
    for start in [directory, *(entry.path for entry in os.scandir(directory) if entry.is_symlink())]:
        yield from (os.path.join(top, name) for top, _, files in os.walk(start) for name in files)


def _refused(document: Any) -> Set[str]:
    """Returns the files that the JSON document of verify or audit does not accept."""
    bad = {"no"} if build_option("cuda_sanity_check_accept_ptx_as_devcode", default=False) else {"no", "jit"}
    names = {
        row["name"] for row in document.get("rows", []) if bad & {cell["outcome"] for cell in row["gpus"].values()}
    }
    for finding in document.get("findings", []):
        if finding["severity"] == "fail" or finding["kind"] == "fallback":
            names.update(place["file"] for place in finding["places"])
    # audit joins the builds of one library for several toolkits under a pattern.
    return names.union(*(glob.glob(name) for name in names))


def _ignore_options(easyblock: Any, installdir: str) -> List[str]:
    """Returns an --ignore option for each file of the easyconfig's cuda_sanity_ignore_files."""
    ignored = easyblock.cfg.get("cuda_sanity_ignore_files") or []
    paths = [os.path.realpath(os.path.join(installdir, path)) for path in ignored]
    return ["--ignore=" + re.sub(r"([][*?{}!\\])", r"\\\1", path) for path in paths]


def _report_verdict(easyblock: Any, command: List[str], document: Any) -> None:
    """Logs what the command says, as a warning if it has one. Raises an error if EasyBuild is set to fail on it."""
    result = _run(*command, check=False)
    verdict = f"nvcc-shim {command[0]}: {result.stdout}{result.stderr}"
    if result.returncode != 0 and build_option("cuda_sanity_check_error_on_failed_checks", default=False):
        raise EasyBuildError("%s", verdict)
    findings = document.get("findings", [])
    if result.returncode != 0 or document["unread"] or any(finding["severity"] == "warn" for finding in findings):
        print_warning("%s", verdict, log=easyblock.log)
    else:
        easyblock.log.info("%s", verdict)


def _files_with_device_code(installdir: str) -> Set[str]:
    return {file["file"] for file in _json("inspect", installdir)["files"]}


def _verify_compiled_files(easyblock: Any, installdir: str, journal: str) -> Set[str]:
    """Verifies an installation that was compiled under the shim. Returns the files that pass."""
    strictness = [option for name, option in VERIFY_OPTIONS.items() if build_option(name, default=False)]
    files = [*_ignore_options(easyblock, installdir), installdir]
    command = ["verify", *_options(easyblock), *strictness, "--journal=" + journal, *files]
    document = _json(*command)
    if not (document.get("files") or document["errors"]):
        return set()
    _report_verdict(easyblock, command, document)
    return _files_with_device_code(installdir) - _refused(document)


def _audit_vendor_files(easyblock: Any, installdir: str, journal: str) -> Set[str]:
    """Audits an installation in which nothing was compiled. Returns the files that run on every capability."""
    arguments = ["--gpu=" + ",".join(_capabilities(easyblock)), *_ignore_options(easyblock, installdir), installdir]
    command = ["audit", "--depth=0", *arguments]
    document = _json(*command)
    if not (document.get("rows") or document["errors"]):
        return set()
    advice = "If this is no vendor's binary, the build may clear its environment: set the nvcc setting."
    print_warning("nvcc-shim: nothing was compiled under the shim. %s", advice, log=easyblock.log)
    _report_verdict(easyblock, command, document)
    accepted = _files_with_device_code(installdir) - _refused(_json("audit", *arguments))
    # A file that is newer than the start of the build may have been compiled without the shim.
    start = os.path.getmtime(journal) if journal != os.devnull else 0
    return {path for path in accepted if os.path.exists(path) and os.path.getmtime(path) < start}


def _exempt_from_easybuilds_check(easyblock: Any, installdir: str, accepted: Set[str]) -> None:
    """Adds the files to cuda_sanity_ignore_files, under each of their names.

    EasyBuild's own check knows nothing of 90a for 9.0, of rules, of the PTX behind a device link, or of vendors' files.
    """
    if not accepted or "cuda_sanity_ignore_files" not in easyblock.cfg:
        return
    inodes = {os.stat(path).st_ino for path in accepted if os.path.exists(path)}
    names = [path for path in _names_in(installdir) if os.path.exists(path) and os.stat(path).st_ino in inodes]
    ignored = list(easyblock.cfg["cuda_sanity_ignore_files"] or [])
    easyblock.cfg["cuda_sanity_ignore_files"] = ignored + [os.path.relpath(path, installdir) for path in names]


def _check_installation(easyblock: Any) -> None:
    """Checks the installed device code against the capabilities."""
    installdir = os.path.realpath(easyblock.installdir)
    journal = _kept_journal(easyblock)
    if not os.path.exists(journal):
        journal = os.devnull
    if _json("report", journal)["compiles"]:
        accepted = _verify_compiled_files(easyblock, installdir, journal)
    else:
        accepted = _audit_vendor_files(easyblock, installdir, journal)
    _exempt_from_easybuilds_check(easyblock, installdir, accepted)


class _Build:
    """One installation under the shim."""

    def __init__(self, easyblock: Any) -> None:
        self.easyblock = easyblock
        self.options = _options(easyblock)
        # A shim for one toolkit has links to all of its files, and a build may keep the path of such a link.
        self.has_mirror = _given(easyblock).get("nvcc", "any") != "any"
        scratch = tempfile.mkdtemp(prefix="nvcc-shim-")
        self.directory = _mirror(easyblock) if self.has_mirror else scratch
        self.journal = os.path.join(scratch, JOURNAL_NAME)
        open(self.journal, "w").close()
        # With --skip, earlier files stay in the installation, and so must their exceptions.
        if build_option("skip") and os.path.exists(_kept_journal(easyblock)):
            shutil.copyfile(_kept_journal(easyblock), self.journal)
        installed = _run("install", *self.options, self.directory)
        if installed.stderr:
            print_warning("%s", installed.stderr.strip(), log=easyblock.log)
        self.prefix = self._activation(installed.args[0])

    def _activation(self, program: str) -> str:
        """Returns the shell commands that put what follows them under the shim."""
        capabilities = _json("doctor", "--no-compile", *self.options)["settings"]["cuda-compute-capabilities"]["value"]
        variables = {"NVCC_SHIM_RUN_JOURNALS": self.journal, "NVCC_SHIM_CUDA_COMPUTE_CAPABILITIES": capabilities}
        exports = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
        if self.has_mirror:
            # The mirror's libraries stay out of RPATHs, and the toolkit's own get there through this variable.
            libraries = os.path.dirname(os.path.realpath(os.path.join(self.directory, "lib", "libcudart_static.a")))
            exports.append(f'LIBRARY_PATH="${{LIBRARY_PATH:+$LIBRARY_PATH:}}"{shlex.quote(libraries)}')
        activate = " ".join(map(shlex.quote, [program, "env", self.directory]))
        return f'eval "$({activate})"; export {" ".join(exports)}; '

    def launcher(self, name: str) -> str:
        """Writes a script of that name which runs its arguments under the shim, and returns its path."""
        path = os.path.join(tempfile.mkdtemp(dir=os.path.dirname(self.journal)), name)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o700), "wb") as script:
            script.write(os.fsencode(f'#!/bin/sh\n{self.prefix}exec "$@"\n'))
        return path

    def finish(self) -> None:
        """Logs the summary, keeps the journal, and removes the shim unless an installed file names it."""
        easyblock = self.easyblock
        self.prefix = ""
        easyblock.log.info("nvcc-shim report:\n%s", _run("report", self.journal).stdout)
        summary = _json("report", self.journal)["summary"]
        if summary:
            print_warning("nvcc-shim:\n  %s", "\n  ".join(summary), log=easyblock.log)
        os.makedirs(os.path.dirname(_kept_journal(easyblock)), exist_ok=True)
        shutil.move(self.journal, _kept_journal(easyblock))
        grep = ["grep", "-rlF", "-e", self.directory, "-e", os.path.realpath(self.directory), easyblock.installdir]
        files_that_name_it = subprocess.run(grep, capture_output=True).stdout if self.has_mirror else b""
        if files_that_name_it:
            print_warning(
                "nvcc-shim: keep %s, which these files name:\n%s",
                self.directory,
                os.fsdecode(files_that_name_it),
                log=easyblock.log,
            )
            return
        shutil.rmtree(self.directory)
        if self.has_mirror:
            subprocess.run(["rmdir", "--ignore-fail-on-non-empty", os.path.dirname(self.directory)])


_build: Optional[_Build] = None


def pre_prepare_hook(self: Any, *args: Any, **kwargs: Any) -> None:
    """Keeps mirrors out of RPATHs. The other two patterns are EasyBuild's default."""
    patterns = list(build_option("rpath_filter") or ["/lib.*", "/usr.*"])
    if ".*/[.]nvcc-shim/.*" not in patterns:
        update_build_option("rpath_filter", [*patterns, ".*/[.]nvcc-shim/.*"])


def post_prepare_hook(self: Any, *args: Any, **kwargs: Any) -> None:
    """Installs a shim, if this installation uses CUDA and has capabilities."""
    global _build
    # Iterations and the components of a bundle prepare again for the same installation.
    if _build is None or not _build.prefix or _build.easyblock.installdir != self.installdir:
        builds = not (build_option("sanity_check_only") or build_option("module_only"))
        _build = _Build(self) if builds and _is_wanted(self) else None


def _calls_modules_tool(cmd: Command) -> bool:
    """Returns true for a call of Lmod or its like, which must not run under the shim.

    Lmod reports every variable that it finds changed, and EasyBuild takes those into its own environment.
    """
    words = cmd.split() if isinstance(cmd, str) else cmd
    return any(os.path.basename(word) in MODULES_TOOLS for word in words[:3])


def pre_run_shell_cmd_hook(cmd: Command, *args: Any, **kwargs: Any) -> Optional[Command]:
    """Activates the shim for one command, which reaches extensions too and leaks nowhere. Returns the new command."""
    if not (_build and _build.prefix) or _calls_modules_tool(cmd):
        return None
    # EasyBuild names a command after the last part of its first word.
    first_word = cmd.strip().split(" ")[0] if isinstance(cmd, str) else cmd[0]
    name = re.sub(r"[^\w.+-]", "_", os.path.basename(first_word))
    return f"_=/{name} ; {_build.prefix}{cmd}" if isinstance(cmd, str) else [_build.launcher(name), *cmd]


def pre_sanitycheck_hook(self: Any, *args: Any, **kwargs: Any) -> None:
    """Checks the installation before EasyBuild's own check, which may end the build."""
    _finish()
    if _is_wanted(self) or (_build and _build.easyblock is self):
        _check_installation(self)


def pre_module_hook(self: Any, *args: Any, **kwargs: Any) -> None:
    """Ends the shim's part, also where the sanity check was skipped."""
    _finish()


def _finish() -> None:
    if _build and _build.prefix:
        _build.finish()


def post_easyblock_hook(*args: Any, **kwargs: Any) -> None:
    """Forgets an installation that has failed. Its shim stays, for EasyBuild's debugging scripts."""
    global _build
    _build = None


def _chained(name: str, theirs: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a hook that runs the site's hook and then ours. If theirs rewrites a command, ours gets that."""

    def hook(*args: Any, **kwargs: Any) -> Any:
        result = theirs(*args, **kwargs)
        if result and name == "pre_run_shell_cmd_hook":
            args = (result, *args[1:])
        return ours(*args, **kwargs) or result

    return hook


# EasyBuild 4.9 does not have this hook, and refuses a file that defines one which it does not know.
if "post_easyblock_hook" not in KNOWN_HOOKS:
    del post_easyblock_hook

for _name, _theirs in load_hooks(SITE_HOOKS).items():
    globals()[_name] = _chained(_name, _theirs, globals()[_name]) if _name in globals() else _theirs
