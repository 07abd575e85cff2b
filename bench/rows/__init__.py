"""Every row of the benchmark, in the order in which they run."""

from bench.rows import convert, labels, malloc, pause, report, serve, startup, wall

ROWS = (
    *pause.ROWS,
    *startup.ROWS,
    *malloc.ROWS,
    *wall.ROWS,
    *labels.ROWS,
    *convert.ROWS,
    *report.ROWS,
    *serve.ROWS,
)
