"""How large a design may be. Each limit is far above real use, and keeps one design from exhausting the service."""

from drydock.objects.errors import DrydockError

MAX_BYTES = 64 * 2**20
MAX_FILES = 50_000
MAX_DOCUMENTS = 100_000
MAX_DEPTH = 64
MAX_VALUES = 4_000_000
MAX_VALUES_PER_DOCUMENT = 200_000
MAX_CHAIN = 50
"""Documents in one chain of layering parents and substitution sources."""
MAX_ASSET_BYTES = 16 * 2**20
MAX_USER_DATA_BYTES = 2**20
MAX_PROFILE_CHAIN = 2000
MAX_ENTRIES_PER_NODE = 5000
"""Members of a node's maps and lists, such as labels and partitions, with those of its profiles."""
MAX_ENTRIES = 4_000_000
MAX_FILTERS = 20_000
MAX_FILTER_VALUES = 200_000
MAX_ASSETS_RECEIVED = 2_000_000
"""Each asset counts once for each node that its boot action applies to."""
MAX_DOMAIN_ROUTES = 1_000_000
MAX_FAULTS_PER_RULE = 200_000
MAX_EXTRA_TRIALS = 5000
"""A template is tried for its first kind of node. This bounds the trials for further kinds, in the whole design."""


class TooLargeError(DrydockError):
    """The design as a whole is past a limit, so reading it stops."""


class Budget:
    """What one design has used so far, in one pass over it."""

    def __init__(self) -> None:
        self.values_left = MAX_VALUES
        self._characters_left = MAX_BYTES
        self._documents_left = MAX_DOCUMENTS

    def spend(self, *, values: int = 0, characters: int = 0, documents: int = 0) -> None:
        self.values_left -= values
        self._characters_left -= characters
        self._documents_left -= documents
        if self.values_left < 0:
            raise TooLargeError(f"the design has more than the limit of {MAX_VALUES:,} values")
        if self._characters_left < 0:
            raise TooLargeError(f"the design is larger than the limit of {MAX_BYTES // 2**20} MiB")
        if self._documents_left < 0:
            raise TooLargeError(f"the design has more than the limit of {MAX_DOCUMENTS:,} documents")

    def weigh(self, data: object) -> None:
        """Count `data` at its expanded size. Aliases and substitutions share values, so it can be small in memory."""
        level, values, characters = [data], 0, 0
        for _ in range(MAX_DEPTH):
            below: list[object] = []
            for value in level:
                if isinstance(value, str):
                    characters += len(value)
                elif isinstance(value, dict | list):
                    below += value
                    below += value.values() if isinstance(value, dict) else ()
                    if values + len(below) > MAX_VALUES_PER_DOCUMENT:
                        self.spend(values=values + len(below))
                        raise DrydockError(f"it has more than the limit of {MAX_VALUES_PER_DOCUMENT:,} values")
            values += len(below)
            if not (level := below):
                self.spend(values=values, characters=characters)
                return
        self.spend(values=values)
        raise DrydockError(f"it nests deeper than the limit of {MAX_DEPTH} levels")
