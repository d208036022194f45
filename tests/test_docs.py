"""The documentation's links, settings and commands. Examples that need a service are tested with it."""

import re
import shlex
from contextlib import suppress

import click
import PIL.Image

from facestream.cli import facestream as root_command
from facestream.media.demo_data import compose_frame, get_sample_photo_path, write_clip
from facestream.settings_file import load_settings
from tests.support.docs import DOC_PAGES, extract_code_blocks, find_example
from tests.support.faces import create_people_directory, load_face_image


def extract_commands(script):
    """Return the arguments of each `facestream` command in a shell script."""
    lines = re.findall(r"(?m)^(?:sudo )?facestream (.*)", script.replace("\\\n", ""))
    return [shlex.split(line, comments=True) for line in lines]


def parse_arguments(arguments):
    """Raise a `click.UsageError` if `arguments` is not a valid command line."""
    command, context = root_command, None
    while isinstance(command, click.Group):
        context = click.Context(command, context)
        _, command, arguments = command.resolve_command(context, arguments)
    command.make_context("facestream", arguments, context)


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_link_targets_exist(subtests):
    link_pattern = re.compile(r"\]\((?!http)([^)#]*)#?([^)]*)\)")
    links = [(page, *link) for page in DOC_PAGES for link in link_pattern.findall(page.read_text())]
    assert any(anchor for *_, anchor in links)
    for page, target, anchor in links:
        with subtests.test(f"{page.name}: {target}#{anchor}"):
            target_path = page.parent / target if target else page
            assert target_path.exists()
            assert not anchor or anchor in list_anchors(target_path)


def test_yaml_examples_are_valid_settings(tmp_path):
    blocks = [block for page in DOC_PAGES for block in extract_code_blocks(page, "yaml")]
    assert blocks
    for block in blocks:
        (tmp_path / "site.yaml").write_text(block)
        load_settings(tmp_path / "site.yaml", {})


def test_documented_commands_parse(monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda _, path, *__: path)  # The example files do not exist.
    scripts = [block for page in DOC_PAGES for block in extract_code_blocks(page, "sh")]
    code_spans = [
        span for page in DOC_PAGES for span in re.findall(r"`(facestream [^`]*)`", page.read_text())
    ]
    block_commands, inline_commands = (extract_commands("\n".join(texts)) for texts in (scripts, code_spans))
    assert block_commands
    assert inline_commands
    for arguments in block_commands:
        parse_arguments(arguments)
    for arguments in inline_commands:
        with suppress(click.MissingParameter):  # Prose may name a command without its arguments.
            parse_arguments(arguments)


def test_operator_examples_run_unmodified(cli):
    directory = cli.directory
    create_people_directory(directory / "people", {"Ada": 5})
    create_people_directory(directory / "photos", {"ben": 6})
    (directory / "staff.csv").write_text(find_example("enrolment.md", "id,name"))
    for file_name, photo_number in {"photos/zoe.jpg": 1, "badge.heic": 2, "photo.jpg": 3}.items():
        photo = PIL.Image.open(get_sample_photo_path(2, photo_number))
        photo.convert("RGB").save(directory / file_name, quality=95)
    write_clip(directory / "walking.mp4", [compose_frame([(load_face_image(2), 320, 180)])] * 10)

    def run_example(page, substring):
        commands = extract_commands(find_example(page, substring))
        assert commands
        return [cli(*arguments, cwd=directory, input="y\n").stdout for arguments in commands]

    run_example("enrolment.md", "enroll people/")
    assert [person["name"] for person in cli.list_people()] == ["Ada", "Okafor, Ben", "Zoë Ng"]
    assert "Zoë Ng" in run_example("recognition.md", "--explain")[0]
    run_example("events.md", "facestream history")
    assert len(set(run_example("dashboard.md", "--renew"))) == 3
    run_example("export_and_erasure.md", "forget")
    assert len(cli.list_people()) == 2
    assert (
        "line 2: e1042 was forgotten" in cli("enroll", directory / "staff.csv", expected_exit_code=1).stderr
    )
    cli("enroll", directory / "staff.csv", "--bring-back")
    run_example("enrolment.md", "people merge")
    assert [person["name"] for person in cli.list_people()] == ["Ada"]
