"""Tokens that are limited to a part of the site."""
