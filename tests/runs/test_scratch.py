import os
from pathlib import Path

from tests.helpers import pairs, save, start, until


def test_texts_that_a_killed_command_left_are_removed_by_the_next_and_those_in_use_are_not(serve, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    provider, environment = serve(latency=600), {"TMPDIR": str(temporary)}

    def copies():
        return [path for path in temporary.rglob("*") if path.is_file() and b"secret" in path.read_bytes()]

    def another():
        with start("probe", "other.csv", "--model", "openai:m", "--dry-run", env=os.environ | environment) as process:
            assert process.wait() == 0

    save("data.csv", pairs(4, "secret"))
    save("other.csv", pairs(4))
    with start("probe", "data.csv", "--model", "openai:m", "--out", Path("run"), env=os.environ | environment) as busy:
        try:
            until(lambda: provider.counts.calls)
            another()
            assert copies()
        finally:
            busy.kill()
    another()
    assert not copies()
