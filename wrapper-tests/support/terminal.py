"""Drives run from an interactive shell on a terminal, and by signals. Usage: terminal.py NVCC_SHIM"""

import os
import pty
import select
import signal
import subprocess
import sys
import unittest

RUN = [sys.argv[1], "run", "--cuda-compute-capabilities=8.0", "--"]
PATIENCE = 120
# The pause lets a second copy of the signal arrive.
COUNTER = """
import signal, time
count = 0
def one(*_):
    global count
    count += 1
signal.signal(signal.SIGUSR1, one)
print("ready", flush=True)
while not count:
    time.sleep(0.01)
time.sleep(0.5)
print(count)
"""


class Signals(unittest.TestCase):
    def test_a_signal_arrives_once_whether_it_is_sent_to_run_or_to_its_group(self):
        for send in (os.kill, os.killpg):
            command = [*RUN, sys.executable, "-c", COUNTER]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as run:
                run.stdout.readline()
                send(run.pid, signal.SIGUSR1)
                self.assertEqual(run.stdout.read(), "1\n")

    def test_killing_run_kills_the_command(self):
        with subprocess.Popen([*RUN, "sh", "-c", "echo; exec sleep 1000"], stdout=subprocess.PIPE) as run:
            run.stdout.readline()
            run.kill()
            self.assertEqual(run.communicate(timeout=PATIENCE)[0], b"")


class Terminal(unittest.TestCase):
    def setUp(self):
        pid, self.terminal = pty.fork()
        if not pid:
            # A script's background job, as `make test &` is, starts with Ctrl-C ignored.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            os.execvp("bash", ["bash", "--norc", "--noediting", "-i"])
        self.addCleanup(os.close, self.terminal)

    def type(self, keys, expected):
        os.write(self.terminal, keys.encode())
        seen = b""
        while expected.encode() not in seen:
            self.assertTrue(select.select([self.terminal], [], [], PATIENCE)[0], seen)
            seen += os.read(self.terminal, 4096)
        return seen

    def test_stop_continue_and_interrupt(self):
        self.type(" ".join(RUN) + " sh -c 'echo $((6*7)); read a; echo got$a; exec sleep 1000'\n", "42")
        self.type("\x1a", "Stopped")
        self.type("fg\nit\n", "gotit")
        self.type("\x03", "^C")
        self.type("echo status$?\n", "status130")

    def test_an_interactive_shell(self):
        self.type(" ".join(RUN) + " bash --norc --noediting\necho in$((6*7))\n", "in42")
        self.type("sh -c 'echo $((6*8)); exec sleep 1000'\n", "48")
        self.type("\x1a", "Stopped")
        self.type("kill -9 %1; wait; nvcc -c plain.cu; suspend -f\n", "nvcc-shim run")
        self.type("fg\necho again${CUDACXX:+$((6*7))}\n", "again42")
        self.type("exit 0\n", "nothing to report")
        self.type("echo status$?\n", "status0")

    def test_try_keeps_colours_and_order(self):
        with open("painter", "w") as file:
            file.write("#!/bin/sh\necho one; test -t 2 && echo two >&2; echo three\n")
        os.chmod("painter", 0o755)
        call = "NVCC_SHIM_NVCC=./painter NVCC_SHIM_ON_CONFLICT=try bare/nvcc --cuda-compute-capabilities=8.0 -c k.cu\n"
        self.assertIn(b"one\r\ntwo\r\nthree", self.type(call, "three"))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
