"""The process that draws charts. It reads a Vega-Lite specification from each line, and answers with a line of JSON.

It is run as a script, so that it starts without importing uncttp. It ends when its input does.
"""

import json
import sys

import vl_convert


def main() -> None:
    for line in sys.stdin:
        try:
            drawn = vl_convert.vegalite_to_svg(json.loads(line), allowed_base_urls=[])
        except ValueError:
            drawn = None
        print(json.dumps(drawn), flush=True)


if __name__ == "__main__":
    main()
