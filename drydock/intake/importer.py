"""Works out what an import would do, and then does it."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from drydock.intake import matching, passwords
from drydock.intake.documents import Writer
from drydock.intake.drafts import Draft, Drafter
from drydock.intake.naming import NamePattern
from drydock.intake.passwords import PasswordFiles
from drydock.intake.profiles import Catalogue
from drydock.intake.rows import BadValueError, Remarks, Row
from drydock.intake.target import Target
from drydock.objects.errors import DrydockError
from drydock.objects.findings import Level
from drydock.objects.site import Node


@dataclass(frozen=True, slots=True)
class Choices:
    """What the person chose for the rows that do not say."""

    profile: str | None = None
    pattern: NamePattern | None = None
    keep_passwords: bool = False


@dataclass(slots=True)
class Outcome:
    """How the source and the design differ, and the documents that add what is new."""

    new: Sequence[Draft] = ()
    racks: Sequence[str] = ()
    text: str = ""
    matched: set[str] = field(default_factory=set)
    changed: dict[str, list[str]] = field(default_factory=dict)
    """The differences of each node that has any. The node is left as it is."""


class Import:
    """One import. Nothing is written before `write`, which is for a plan that left no fault in `remarks`."""

    def __init__(self, target: Target, choices: Choices, secrets: PasswordFiles | None, remarks: Remarks) -> None:
        self.catalogue = Catalogue(target.documents)
        self.has_output = target.output is not None
        self._target = target
        self._choices = choices
        self._secrets = secrets
        self._remarks = remarks
        try:
            if choices.profile:
                self.catalogue.profile(choices.profile)
        except BadValueError as error:
            raise DrydockError(f"--profile: {error}") from None

    def plan(self, rows: Sequence[Row]) -> Outcome:
        remarks, outcome = self._remarks, Outcome()
        for row in rows:
            self._complete(row)
        matching.refuse_repeats(rows, remarks)
        matching.note_shared_places(rows, remarks)
        matched = matching.match(rows, self.catalogue.site.nodes, remarks)
        for row, node in matched.items():
            outcome.matched.add(node.name)
            if row not in remarks.bad_rows and (differences := self._differences(row, node)):
                outcome.changed[node.name] = [f"{row.place}: {difference}" for difference in differences]
        drafter = Drafter(self.catalogue, remarks, keep_passwords=self._choices.keep_passwords)
        # The sound rows go all the way even if others are bad, so that every fault is told in one run.
        fresh = [row for row in rows if row not in matched and row not in remarks.bad_rows]
        outcome.new = drafter.drafts(fresh, self._choices.profile)
        for draft in outcome.new:
            self._keep_password(draft)
        racks = dict.fromkeys(draft.row.rack for draft in outcome.new)
        outcome.racks = [rack for rack in racks if rack and rack not in self.catalogue.site.racks]
        writer = Writer(self._target.files)
        outcome.text = "".join([*map(writer.rack, outcome.racks), *map(writer.node, outcome.new)])
        self._validate(outcome)
        return outcome

    def unlisted(self, outcome: Outcome, *, everywhere: bool) -> list[str]:
        """Return the nodes that the source lacks, of those that it is expected to have.

        These are the nodes of the output file. Without one, they are those that share a file with a node of the source.
        """
        nodes = [document for document in self._target.documents if document.id.kind == "BaremetalNode"]
        if self._target.output:
            nodes = [node for node in nodes if self._target.is_in_output(node)]
        elif not everywhere:
            files = {node.source.file for node in nodes if node.source and node.id.name in outcome.matched}
            nodes = [node for node in nodes if node.source and node.source.file in files]
        return [node.id.name for node in nodes if node.id.name not in outcome.matched]

    def write(self, outcome: Outcome) -> None:
        """The passwords come first, so that no document names a file that is missing."""
        with self._secrets.written() if self._secrets else nullcontext():
            if (output := self._target.output) and outcome.text:
                output.replace(output.with_more(outcome.text))

    def _complete(self, row: Row) -> None:
        """Give the row the design's spellings and a name, and keep its addresses from being handed to another."""
        self.catalogue.pools.reserve(filter(None, (row.bmc_address, row.gateway, *row.addresses)))
        self.catalogue.pools.reserve(row.nameservers or ())
        row.rack = row.rack and self.catalogue.rack(row.rack)
        try:
            name = row.profile or self._choices.profile
            profile = self.catalogue.profile(name) if name else None
            if row.hostname and profile:
                row.hostname = row.hostname.removesuffix(f".{profile.domain}")
            if not row.hostname and self._choices.pattern and row not in self._remarks.bad_rows:
                row.hostname = self._choices.pattern.name_of(row)
        except BadValueError as error:
            self._remarks.fault(row, str(error))

    def _differences(self, row: Row, node: Node) -> list[str]:
        differences = list(matching.differences(row, node, self.catalogue))
        if not (row.password and self._secrets):
            return differences
        named = (node.bmc.settings.get(key, "") for key in ("old_credential_file", "credential_file"))
        if (name := next(filter(passwords.is_imported, named), None)) is None:
            self._remarks.note(row, "the password is not stored, since the design's node names no file for it")
            return differences
        try:
            if not self._secrets.offer(name, row.password):
                path = self._secrets.directory / name
                differences.append(f"the password is not the one in {path}. To take the sheet's, delete that file")
        except BadValueError as error:
            self._remarks.fault(row, str(error))
        return differences

    def _keep_password(self, draft: Draft) -> None:
        name, password = passwords.file_name(draft.name), draft.row.password
        try:
            if password and self._secrets and not self._secrets.offer(name, password):
                raise BadValueError(f"{self._secrets.directory / name} holds another password: move that file away")
        except BadValueError as error:
            self._remarks.fault(draft.row, str(error))

    def _validate(self, outcome: Outcome) -> None:
        """Compile the very text that would be written, and report each error under its row."""
        rows = {draft.name: draft.row for draft in outcome.new}
        for finding in self._target.compile_with(outcome.text).findings:
            names = (document.name for document in finding.documents if document.kind == "BaremetalNode")
            concerned = [rows[name] for name in names if name in rows]
            if finding.level is Level.ERROR:
                self._remarks.fault(concerned[0] if concerned else None, finding.message if concerned else str(finding))
            elif finding.level is Level.WARNING and concerned:
                self._remarks.note(None, finding.message)
