"""Where the server listens, and what it takes."""

from typing import Annotated

from msgspec import Meta, Struct

TOKEN = "UNCTTP_TOKEN"  # the variable; it has no flag, as others can read a command line
# In place of the defaults of a run, which nobody is waiting for.
TIMEOUT, PATIENCE = 30.0, 5.0


class ServerOptions(Struct, frozen=True, kw_only=True):
    host: Annotated[
        str, Meta(title="Server", description=f"The address to listen on. Any but loopback needs a token in {TOKEN}.")
    ] = "127.0.0.1"
    port: Annotated[
        Annotated[int, Meta(ge=0, le=65535)], Meta(title="Server", description="The port; 0 takes a free one.")
    ] = 8000
    max_body: Annotated[
        Annotated[int, Meta(ge=100)], Meta(title="Server", description="Bytes in a request. More get a 413.")
    ] = 1_000_000
    max_texts: Annotated[
        Annotated[int, Meta(ge=1)], Meta(title="Server", description="Texts in a request. More get a 413.")
    ] = 1000
    max_queue: Annotated[
        Annotated[int, Meta(ge=0)],
        Meta(title="Server", description="Bytes in all the requests that are not yet answered. More get a 429."),
    ] = 5_000_000
