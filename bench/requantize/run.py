"""Times layers that scale in fixed point beside those that scale in float. scripts/bench calls this."""

from route_pairs import run_pairs

if __name__ == "__main__":
    run_pairs("bench_requantize")
