def pytest_terminal_summary(terminalreporter, config):
    """Print what each timed cell found, since a time means little without it."""
    terminalreporter.section("surfacing rate, fidelity, and time against the stock package")
    runs = config._benchmarksession.benchmarks
    stock = {run.group: run.stats.min for run in runs if run.params["generator"] is None}
    for run in runs:
        info = run.extra_info
        speed = f"{stock[run.group] / run.stats.min:5.1f}x as fast" if run.group in stock else ""
        terminalreporter.line(
            f"{run.param:36} top-1 {info['top1']:4.0%}  fidelity {info['fidelity']:.2f}  "
            f"{info['queries']:>8,} queries  {speed}"
        )
