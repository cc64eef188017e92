"""Rules about the documents as such: their keys, names, references and text."""
