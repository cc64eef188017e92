"""The work queue: tasks, their leases, their results and their messages."""
