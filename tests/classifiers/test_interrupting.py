"""Ctrl-C does not wait for a head to be learnt."""

import signal
import subprocess
import sys

import pytest

import uncttp
from tests import tickets
from tests.helpers import save

# The command, with heads of one kind that never finish. Like liblinear, they hear no signal while they work.
# One native call both says that it has begun and blocks, as it writes more than the pipe holds.
STUCK = """
import ctypes, signal, sys
from uncttp.cli import main
from uncttp.fitting.heads import Training

def stuck(training, deal, held_out=Training.held_out, stuck_kind=sys.argv.pop(1)):
    if training.reads == stuck_kind:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        ctypes.CDLL(None).write(1, b"learning" * 2**20, 2**23)
    return held_out(training, deal)

Training.held_out = stuck
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
@pytest.mark.parametrize(
    ("kind", "command"),
    [
        ("tfidf", "audit audited"),
        ("tfidf", "fit d.csv --methods tfidf --out fit"),
        ("answer", "fit d.csv --methods stacked --model openai:m --out fit"),
    ],
)
def test_ctrl_c_ends_a_command_whose_head_is_still_learning(provider, kind, command, tmp_path):
    uncttp.fit(save("d.csv", tickets.worded(60)), out="audited", methods="tfidf")
    arguments = [sys.executable, "-c", STUCK, kind, *command.split()]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:  # closing the pipe frees the head
        assert process.stdout.read(8) == b"learning"
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130  # only a hang takes that long
    assert not list(tmp_path.glob("audited/*audit*")) and not (tmp_path / "fit/classifier.json").exists()
