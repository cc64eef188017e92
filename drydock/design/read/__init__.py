"""From a reference to typed documents: fetching, YAML, envelopes and layering."""
