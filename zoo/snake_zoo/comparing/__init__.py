"""Jobs, executors, statistics, tuning, the summary and the report."""
