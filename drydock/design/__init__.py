"""From a reference to a checked site: fetch, parse, inherit, validate, lay out."""
