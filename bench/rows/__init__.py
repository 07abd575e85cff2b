"""Every row of the benchmark, in the order in which they run."""

from bench.rows import (
    budget,
    convert,
    hooks,
    javac,
    labels,
    pause,
    report,
    serve,
    services,
    stalls,
    startup,
    wall,
)

ROWS = (
    *pause.ROWS,
    *javac.ROWS,
    *hooks.ROWS,
    *wall.ROWS,
    *startup.ROWS,
    *stalls.ROWS,
    *services.ROWS,
    *budget.ROWS,
    *labels.ROWS,
    *convert.ROWS,
    *report.ROWS,
    *serve.ROWS,
)
