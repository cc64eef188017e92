"""`drydock probe`: a first contact with a design's BMCs, which needs no service and changes nothing."""
