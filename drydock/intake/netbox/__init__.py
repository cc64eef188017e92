"""Reads devices from NetBox as rows of machines."""
