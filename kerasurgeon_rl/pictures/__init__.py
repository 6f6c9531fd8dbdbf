"""Pictures of runs, rankings and cuts. Each function returns a matplotlib figure."""
