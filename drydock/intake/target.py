"""The design that an import adds to, and the file that takes the new documents."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from drydock.design.compile.compiler import Design, compile_design
from drydock.design.read.parsing import parse
from drydock.design.read.references import ANY_FILE, DesignFile, Resolver, as_reference
from drydock.design.read.repository import files_of_site
from drydock.design.report.masking import masked
from drydock.intake.files import EditedFile
from drydock.objects.documents import Document
from drydock.objects.errors import DrydockError
from drydock.objects.findings import errors_in
from drydock.objects.wording import listed


class Target:
    """A design together with the output file, which counts as a part of it wherever it lies."""

    def __init__(self, design: str, site: str | None, output: Path | None) -> None:
        self._site = site
        self.output = EditedFile(output) if output else None
        files = files_of_site(Resolver(ANY_FILE).design_files(as_reference(design)), site)
        self.files = [file for file in files if not self._is_output(file)]
        self._output_name = next((file.name for file in files if self._is_output(file)), None) or self._new_name(files)
        self.documents = self._parse()
        if self.output and not self._takes_documents(self.output):
            raise DrydockError(f"--output {output} is not a YAML file of Drydock documents, so none can be added")

    def is_in_output(self, document: Document) -> bool:
        return document.source is not None and document.source.file == self._output_name

    def compile_with(self, added: str) -> Design:
        return compile_design(self._with(added), self._site)

    def _with(self, added: str) -> list[DesignFile]:
        content = self.output.with_more(added) if self.output else added.encode()
        return [*self.files, DesignFile(self._output_name, content)] if content else self.files

    def _parse(self) -> Sequence[Document]:
        """The rules wait for the new nodes, without which a design may be incomplete."""
        parsed = parse(files_of_site(self._with(""), self._site))
        if errors := [masked(str(error), parsed.secrets) for error in errors_in(parsed.findings)]:
            raise DrydockError(f"the design is invalid: {listed(errors, 5, '; ')}")
        return parsed.documents

    def _takes_documents(self, output: EditedFile) -> bool:
        has_content = re.search(r"(?m)^ *(?!---)[^#\s]", output.text)
        return output.path.suffix.lower() != ".json" and (
            not has_content or any(map(self.is_in_output, self.documents))
        )

    def _is_output(self, file: DesignFile) -> bool:
        return self.output is not None and os.path.realpath(file.name) == str(self.output.path)

    def _new_name(self, files: Sequence[DesignFile]) -> str:
        name = str(self.output.path) if self.output else "the imported documents"
        if files_of_site([*files, added := DesignFile(name, b"")], self._site).count(added):
            return name
        # Of a repository only the site's folders are read, and the site's own comes last.
        return str(Path(files[-1].name).with_name(f"({Path(name).name})"))
