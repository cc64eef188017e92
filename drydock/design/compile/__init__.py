"""From typed documents to a checked site: inheritance, assembly and the rules."""
