"""The routes through which a node is watched. Clients poll them, so none holds a thread for long."""
