"""An easyblock for an extension that make builds, one after another or in parallel, on EasyBuild 4 and 5."""

import os
import shlex
from typing import Any

from easybuild.framework.extensioneasyblock import ExtensionEasyBlock
from easybuild.tools import run as shell


class MakeExtension(ExtensionEasyBlock):  # type: ignore[misc]
    required_deps: list[str] = []

    def command(self) -> str:
        return f"make && install -D plain {shlex.quote(self.installdir)}/bin/{self.name}"

    if hasattr(shell, "run_shell_cmd"):

        def install_extension(self) -> None:
            super().install_extension(unpack_src=True)
            shell.run_shell_cmd(["sh", "-c", self.command()], use_bash=False)

        def install_extension_async(self, thread_pool: Any) -> Any:
            super().install_extension(unpack_src=True)
            options = {"env": os.environ.copy(), "work_dir": os.getcwd(), "task_id": self.name, "fail_on_error": False}
            return thread_pool.submit(shell.run_shell_cmd, self.command(), asynchronous=True, **options)

    else:

        def run(self) -> None:
            super().run(unpack_src=True)
            shell.run_cmd(self.command())

        def run_async(self) -> None:
            super().run(unpack_src=True)
            self.async_cmd_start(self.command())
