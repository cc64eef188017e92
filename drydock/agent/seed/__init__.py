"""First-boot configuration on the machine: the files that seed it, and the report on what became of them."""
