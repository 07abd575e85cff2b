"""The benchmark: libprof beside a peer and a baseline. Run it with bench/run."""
