"""An easyblock for an extension that make builds, one after another or in parallel."""

import os
import shlex
from typing import Any

from easybuild.framework.extensioneasyblock import ExtensionEasyBlock
from easybuild.tools.run import run_shell_cmd


class MakeExtension(ExtensionEasyBlock):  # type: ignore[misc]
    required_deps: list[str] = []

    def unpacked_command(self) -> str:
        super().install_extension(unpack_src=True)
        return f"make && install -D plain {shlex.quote(self.installdir)}/bin/plain"

    def install_extension(self) -> None:
        run_shell_cmd(self.unpacked_command())

    def install_extension_async(self, thread_pool: Any) -> Any:
        command = self.unpacked_command()
        options = {"env": os.environ.copy(), "work_dir": os.getcwd(), "task_id": self.name, "fail_on_error": False}
        return thread_pool.submit(run_shell_cmd, command, asynchronous=True, **options)
