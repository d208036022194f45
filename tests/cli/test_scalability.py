import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from facestream.cli.evaluate import evaluate_group
from facestream.core.errors import InputError, SetupError

ILLUMINATION_ANGLES_DEGREES = [(0, 0), (-35, -20), (35, -20), (0, 45), (10, 0), (-20, 10), (25, 0), (70, 0)]
STEMS = [f"A{azimuth:+04}E{elevation:+03}" for azimuth, elevation in ILLUMINATION_ANGLES_DEGREES]
ENROLLMENT_STEMS = ",".join(STEMS[:4])


@pytest.fixture
def dataset_directory(tmp_path):
    """Eight Lambertian surfaces, each rendered under every illumination."""
    rng = np.random.default_rng(0)
    for person_index in range(8):
        person_directory = tmp_path / f"p{person_index}"
        person_directory.mkdir()
        normals = rng.normal([0, 0, 1], 0.15, (30, 24, 3))
        for stem, (azimuth, elevation) in zip(STEMS, np.radians(ILLUMINATION_ANGLES_DEGREES), strict=True):
            direction = [
                np.sin(azimuth) * np.cos(elevation),
                np.sin(elevation),
                np.cos(azimuth) * np.cos(elevation),
            ]
            image = np.clip(150 * normals @ direction, 0, 255).astype(np.uint8)
            cv2.imwrite(person_directory / f"{stem}.png", image)
    return tmp_path


def run_scalability(dataset_directory, *options):
    """Run `evaluate scalability` in this process, and return its stdout."""
    arguments = ["scalability", str(dataset_directory), "--train", ENROLLMENT_STEMS, *map(str, options)]
    return CliRunner().invoke(evaluate_group, arguments, catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("person_count", "options", "expected_probe_count"),
    [
        (1, [], 4),
        (8, ["--within", 52, "--no-refine", "--no-suppress"], 24),
        (8, ["--test", "A+0[12]*", "--whiten"], 16),
        (8, ["--within", 52, "--no-whiten"], 24),
        (200, ["--within", 52, "--probes", 40], 40),
    ],
)
def test_selected_probes_are_identified(dataset_directory, person_count, options, expected_probe_count):
    summary = json.loads(run_scalability(dataset_directory, "--json", "--people", person_count, *options))
    assert (summary["people"], summary["probes"]) == (person_count, expected_probe_count)
    assert summary["rank13"] >= summary["rank1"] >= 0.9
    assert summary["rank1_nearest"] >= 0.9
    assert summary["ms_per_image"] > 0


def test_tables_are_printed_and_plot_is_written(dataset_directory):
    plot_path = dataset_directory / "ranks.png"
    options = "--people", 60, "--probes", 5, "--within", 52, "--plot", plot_path
    lines = run_scalability(dataset_directory, *options).splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    assert [line[:7] for line in lines if line.startswith("Table")] == ["Table 1", "Table 2", "Table 3"]
    assert ["7", "23", "49", "partial", *["100.00"] * 4] in rows
    assert ["elimination as in the service", "100.00", "100.00"] in rows
    assert cv2.imread(plot_path).std() > 0


def test_person_with_missing_enrollment_image_is_skipped(dataset_directory, caplog):
    (dataset_directory / "p2" / f"{STEMS[1]}.png").unlink()
    assert json.loads(run_scalability(dataset_directory, "--json", "--people", 8))["real_people"] == 7
    assert "p2: skipped" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--train", "A,B"], "no image in .* has the stem A"),
        (["--test", "nothing"], "no probe image remains"),
        (["--plot", "ranks.doc"], "expected a .png"),
    ],
)
def test_invalid_option_raises_setup_error(dataset_directory, options, message):
    with pytest.raises(SetupError, match=message):
        run_scalability(dataset_directory, "--json", *options)


def test_corrupt_image_error_includes_its_path(dataset_directory):
    (dataset_directory / "p0" / f"{STEMS[5]}.png").write_text("not an image")
    with pytest.raises(InputError, match=r"p0.*not a readable image"):
        run_scalability(dataset_directory, "--json")
