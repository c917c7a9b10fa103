"""Times block formats, experts, tops, scans and scatters. scripts/bench calls this."""

from route_pairs import run_pairs

if __name__ == "__main__":
    run_pairs("bench_blocks")
