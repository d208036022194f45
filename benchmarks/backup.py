"""The time and the peak memory of a backup, a restore and a person's export, at two database sizes."""

import subprocess

from benchmarks.dashboard.service import create_enrolled_runner
from benchmarks.dashboard.storage import DATABASE_SIZES
from benchmarks.dashboard.synthetic_history import populate_history
from tests.support.synthetic_gallery import populate_gallery

PASSPHRASE = b"a passphrase for the benchmark\n"
COMMAND_LINES = (
    "people export p7 --out export.zip",
    "backup key.age",
    "restore key.age -y",
    "backup passphrase.zip --passphrase",
    "restore passphrase.zip -y",
    "erasures export erasures.json",
)


def measure_command(cli, command_line):
    """Return the wall time in s, the CPU time in s and the peak resident memory in MB."""
    # A forked child inherits the peak of this process, so the command is the child of a small one.
    command = ["/usr/bin/time", "-o", "usage", "-f", "%e %U %S %M", *cli.build_command(command_line.split())]
    options = {"env": cli.environment, "cwd": cli.directory, "capture_output": True}
    subprocess.run(command, input=PASSPHRASE, check=True, **options)
    wall_s, user_s, system_s, peak_kib = map(float, (cli.directory / "usage").read_text().split())
    return wall_s, user_s + system_s, peak_kib * 1024 / 1e6


def main():
    for person_count, event_count in DATABASE_SIZES:
        with create_enrolled_runner() as cli:
            populate_gallery(cli.state_directory, person_count)
            populate_history(cli.state_directory, person_count, event_count)
            state_mb = sum(path.stat().st_size for path in cli.state_directory.glob("*.db")) / 1e6
            print(f"{person_count:,} people, {event_count:,} events, {state_mb:,.0f} MB of databases")
            for command_line in COMMAND_LINES:
                usage = "{:6.1f} s {:6.1f} s of CPU {:6.0f} MB".format(*measure_command(cli, command_line))
                print(f"  {command_line:<36}{usage}", flush=True)
            print(f"  size of the backup: {(cli.directory / 'key.age').stat().st_size / 1e6:,.0f} MB")


if __name__ == "__main__":
    main()
