"""The worker process: JSON lines in, JSON lines out. Run with `python -m`."""

import gc
import os
import queue
import sys
import threading
import traceback

import msgspec

from uncttp.engine.providers.local.decoding.decoder import Decoder, loader
from uncttp.engine.providers.local.decoding.free import Draw
from uncttp.engine.providers.local.worker_api import Refusal, Setup
from uncttp.engine.request import Job
from uncttp.errors import InputError


def main() -> None:
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not reach the channel
    waves: queue.SimpleQueue[list[list[Draw]]] = queue.SimpleQueue()

    def say(message: object) -> None:
        channel.write(msgspec.json.encode(message) + b"\n")
        channel.flush()

    def listen() -> None:
        """Tokenize each wave while the one before decodes. Input ends with the driver, and so do we."""
        try:
            for line in sys.stdin.buffer:
                waves.put(decoder.prepare(msgspec.json.decode(line, type=list[Job])))
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)

    # It listens while the model loads, too. No wave is sent before Ready, when `decoder` exists.
    threading.Thread(target=listen, daemon=True).start()
    try:
        setup = msgspec.json.decode(sys.argv[1], type=Setup)
        # Importing torch makes a great many objects that never die, and searching them for cycles slows it.
        gc.disable()
        loader(setup.kind)
        gc.freeze()
        gc.enable()
        decoder = Decoder(setup)
        say(decoder.ready)
        while True:
            say(decoder.answer(waves.get()))
    except InputError as error:
        say(Refusal(str(error)))
    except Exception:
        traceback.print_exc()
    os._exit(1)


if __name__ == "__main__":
    main()
