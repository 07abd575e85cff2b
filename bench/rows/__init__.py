"""Every row of the benchmark, in the order in which they run."""

from bench.rows import pause, startup

ROWS = (*pause.ROWS, *startup.ROWS)
