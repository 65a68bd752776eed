"""Times a trivial command through Hermes' terminal tool, with the adapter and without.

Two processes take turns, so that a busy machine slows both.
"""

import json
import statistics
import subprocess
import sys
import time

BAR = 1.3
WARM_UP, ROUNDS = 20, 300


def serve(is_confined: bool) -> None:
    """For each line of input, runs `true` and prints the seconds that it took."""
    if is_confined:
        import stockade.hermes

        stockade.hermes.install()
    import model_tools

    for _ in sys.stdin:
        start = time.perf_counter()
        result = model_tools.handle_function_call("terminal", {"command": "true"}, task_id="bench")
        seconds = time.perf_counter() - start
        if json.loads(result)["exit_code"] != 0:
            sys.exit(f"the command failed: {result}")
        print(seconds, flush=True)


def time_once(server: subprocess.Popen[str]) -> float:
    assert server.stdin and server.stdout
    print(file=server.stdin, flush=True)
    return float(server.stdout.readline())


def start(mode: str) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [sys.executable, "-P", __file__, mode], stdin=pipe, stdout=pipe, text=True
    )


def compare() -> bool:
    with start("unconfined") as plain, start("confined") as confined:
        pairs = [(time_once(plain), time_once(confined)) for _ in range(WARM_UP + ROUNDS)]
    without, through = (statistics.median(own) for own in zip(*pairs[WARM_UP:], strict=True))
    print(
        f"Hermes' terminal: {without * 1000:.1f} ms unconfined, {through * 1000:.1f} ms through "
        f"the adapter, {through / without:.2f} times (bar: {BAR})"
    )
    return bool(through / without <= BAR)


if __name__ == "__main__":
    if sys.argv[1:]:
        serve(sys.argv[1] == "confined")
    else:
        sys.exit(not compare())
