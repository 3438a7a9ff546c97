"""Run the example on a Ray cluster of its own. It needs a new network namespace, which has only loopback."""

import fcntl
import json
import os
import runpy
import socket
import struct
import sys
from pathlib import Path

import psutil
import ray
from ray._private.node import Node

import uncttp

SET_FLAGS, UP = 0x8914, 0x1  # SIOCSIFFLAGS and IFF_UP, as `ip link set lo up` gives them


class InPandas:
    def __init__(self, folder):
        self.classifier = uncttp.Classifier.load(folder)

    def __call__(self, batch):
        return batch.assign(again=self.classifier.predict(batch["text"]), threads=os.environ["OMP_NUM_THREADS"])


def main(example, temporary):
    assert not any(one.isup for one in psutil.net_if_stats().values()), "this is not a new network namespace"
    with socket.socket() as control:
        fcntl.ioctl(control, SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
    # A head's API server asks cloud metadata addresses where it runs, even with usage reporting off.
    Node.start_api_server = lambda *_, **__: None
    # The CPUs are only counted out, so there may be more than the machine has.
    ray.init("local", num_cpus=4, include_dashboard=False, object_store_memory=10**8, _temp_dir=temporary)
    try:
        sys.argv = [example, "exported", "texts", str(Path("from-a-folder").absolute()), "--actors", "2"]
        labelled = runpy.run_path(example, run_name="__main__")["labelled"]
        folder, one = Path("exported").absolute(), ray.data.ActorPoolStrategy(size=1)
        texts = labelled(ray.data.read_parquet("texts"), uncttp.Classifier.load("fit"), actors=1)
        Path("fit").rename("gone")
        both = texts.map_batches(InPandas, fn_constructor_args=[folder], compute=one, num_cpus=2, batch_format="pandas")
        rows = both.select_columns(["id", "predicted", "again", "threads"]).take_all()
        Path("twice.json").write_text(json.dumps(rows))
    finally:
        ray.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
