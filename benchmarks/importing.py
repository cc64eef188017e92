"""Time of importing sheets of 1,000 and 10,000 rows, beside that of validating the result.

Each measurement runs the command in a new process, after imports. Time is processor time, the kernel's and the template
sandbox's included, and the best of several runs. Exits with 1 if a target is missed.
"""

import argparse
import csv
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import openpyxl
import yaml

from benchmarks.validation import LARGE, SMALL, networks, processor_seconds, profiles
from drydock.cli.delivery.intake import import_
from drydock.cli.design import validate

MOST_GROWTH, MOST_OVER_VALIDATE = 12, 1.5


def design():
    documents = [*networks(), *profiles()]
    for network in (one["data"] for one in documents if one["schema"] == "drydock/Network/v1"):
        prefix = network["cidr"].removesuffix(".0.0/16")
        network["ranges"].append({"type": "static", "start": f"{prefix}.0.10", "end": f"{prefix}.249.254"})
    return yaml.dump_all(documents, Dumper=yaml.CSafeDumper, sort_keys=False)


def write_sheet(path, count):
    rows = [["Serial Number", "BMC MAC", "BMC User", "BMC Password", "Boot MAC", "Rack", "U", "Tags"]]
    for number in range(count):
        bmc, boot = (f"{prefix}{number:06X}" for prefix in ("525401", "525402"))
        rack, unit = divmod(number, 40)
        rows.append([f"CZ{number:08}", bmc, "root", f"not-a-password-{number}", boot, f"r{rack}", unit + 1, "workers"])
    if path.suffix == ".csv":
        with path.open("w", newline="") as stream:
            csv.writer(stream).writerows(rows)
        return
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(path)


def measure(job, *arguments):
    started = processor_seconds()
    try:
        {"import": import_, "validate": validate}[job](arguments)
    except SystemExit as end:
        if end.code:
            raise
    print(processor_seconds() - started)


def seconds_for(*arguments):
    command = [sys.executable, "-m", "benchmarks.importing", "--measure", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
    return float(done.stdout.splitlines()[-1])


def one_run(sheet, count):
    """Return the seconds of a first import, and of validating the design that it leaves."""
    with tempfile.TemporaryDirectory() as directory:
        site, secrets = Path(directory, "site"), Path(directory, "secrets")
        site.mkdir()
        (site / "base.yaml").write_text(design())
        options = ["--design", site, "--output", site / "nodes.yaml", "--secrets-dir", secrets]
        importing = seconds_for(
            "import", sheet, *options, "--profile", "worker", "--name-pattern", "{rack}-u{position}"
        )
        written = (site / "nodes.yaml").read_text().count("BaremetalNode"), len(list(secrets.iterdir()))
        if written != (count, count):
            raise SystemExit(f"{count} rows gave {written[0]} nodes and {written[1]} passwords")
        return importing, seconds_for("validate", site)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--formats", nargs="+", choices=("csv", "xlsx"), default=("csv", "xlsx"))
    parser.add_argument("--measure", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(*options.measure)
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}")
    is_missed = False
    for form in options.formats:
        importing, validating = {}, {}
        for count in (SMALL, LARGE):
            with tempfile.TemporaryDirectory() as directory:
                write_sheet(sheet := Path(directory, f"sheet.{form}"), count)
                runs = [one_run(sheet, count) for _ in range(options.runs)]
            importing[count], validating[count] = map(min, zip(*runs, strict=True))
            print(f"{form}, {count} rows: import {importing[count]:.2f} s, validate {validating[count]:.2f} s")
        for name, ratio, most in (
            ("import over validate", importing[LARGE] / validating[LARGE], MOST_OVER_VALIDATE),
            ("large over small", importing[LARGE] / importing[SMALL], MOST_GROWTH),
        ):
            print(f"{form}, {name}: {ratio:.2f} (target: at most {most})")
            is_missed |= ratio > most
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main())
