import json

import PIL.Image
import pytest

from facestream.evaluation.baselines import load_baseline_profile
from facestream.media.demo_data import get_sample_photo_path
from facestream.settings.models import Settings
from facestream.vision.detection.photo import read_photo
from facestream.vision.face_extraction import extract_faces
from facestream.vision.profile import load_profile
from tests.support.command import MODELS_DIRECTORY
from tests.support.faces import create_people_directory

GALLERY_SUBJECTS = range(1, 10)
IMPOSTOR_SUBJECTS = range(10, 32)


def test_openset_reports_rates_of_each_rule_and_writes_plot(cli, profile):
    dataset = create_people_directory(
        cli.directory / "dataset", {f"s{subject}": subject for subject in GALLERY_SUBJECTS}
    )
    create_people_directory(
        dataset, {f"s{subject}": subject for subject in IMPOSTOR_SUBJECTS}, photo_numbers=[1]
    )
    create_people_directory(dataset, {"s1 mislabeled": 1}, photo_numbers=[1])
    plot_path = cli.directory / "plot.png"

    result = json.loads(cli("evaluate", "openset", dataset, "--json", "--plot", plot_path).stdout)

    # The reference is the set of probes that pass detection and the quality check: all must be identified.
    # Only subject 1 may fail those checks, because YuNet's confidence is low on its tight crops.
    faces_by_probe = {
        (subject, photo_number): extract_faces(
            profile, read_photo(get_sample_photo_path(subject, photo_number), profile.detector)
        )
        for subject in GALLERY_SUBJECTS
        for photo_number in (2, 3)
    }
    detected_probes = {key for key, faces in faces_by_probe.items() if faces}
    usable_probes = {key for key in detected_probes if faces_by_probe[key][0].quality.is_usable}
    assert faces_by_probe.keys() - usable_probes <= {(1, 2), (1, 3)}

    assert (result["people"], result["refused"], result["probes"], result["strangers"]) == (9, 0, 18, 23)
    facestream_rates, stock_rates = result["rules"]["facestream"], result["rules"]["stock SFace"]
    # The only false positive is the mislabeled copy of subject 1.
    assert facestream_rates == {"named": len(usable_probes) / 18, "wrong_name": 0, "strangers_named": 1 / 23}
    # The stock rule has its own detector, and no quality check.
    stock_detector = load_baseline_profile(Settings(models=MODELS_DIRECTORY)).detector
    stock_photos = [read_photo(get_sample_photo_path(*key), stock_detector) for key in faces_by_probe]
    assert stock_rates["named"] == sum(bool(photo.faces) for photo in stock_photos) / 18
    assert stock_rates["strangers_named"] > facestream_rates["strangers_named"]
    with PIL.Image.open(plot_path) as plot:
        assert plot.width > 500
    assert not cli.state_directory.exists()
    assert result["overall"]["fnir"]["errors"] == 18 - len(usable_probes)
    assert (result["overall"]["fpir"]["errors"], result["overall"]["fpir"]["people"]) == (1, 23)
    assert "groups" not in result
    # 23 impostor probes cannot resolve an FPIR of 1%.
    assert result["fnir_at_fpir"] == {name: {"0.001": None, "0.01": None} for name in result["rules"]}
    fpirs_by_target = result["fpir_at_strangers_named"]
    assert fpirs_by_target[str(Settings().strangers_named)] == facestream_rates["strangers_named"]
    assert fpirs_by_target["0.001"] <= fpirs_by_target["0.01"]


@pytest.mark.parametrize("embedder", [None, "intel-0095"])
def test_baseline_rules_use_sface_alone(embedder):
    baseline_profile = load_baseline_profile(Settings(models=MODELS_DIRECTORY, embedder=embedder))
    assert (
        baseline_profile.model.id
        == load_profile(Settings(models=MODELS_DIRECTORY, embedder="sface")).model.id
    )


def test_openset_reports_groups_and_counts_repeated_people_once(cli):
    dataset = create_people_directory(cli.directory / "dataset", {"Ann": 2, "Ben": 3})
    create_people_directory(dataset, {"Ann mislabeled": 2, "Cy": 10, "Dee": 11}, photo_numbers=[1])
    (dataset / "An empty directory").mkdir()
    groups_path = cli.directory / "groups.csv"
    groups_path.write_text("Person;Group\nAnn;a\nAnn mislabeled;a\nBen;b\nCy;b\nEve;b\n")
    arguments = ("evaluate", "openset", dataset, "--groups", groups_path, "--people", 2, "--rounds", 3)

    process = cli(*arguments, "--json")

    result = json.loads(process.stdout)
    assert result["groups"]["a"]["fpir"] == {
        "rate": 1,
        "interval": pytest.approx([0.025, 1]),
        "errors": 3,
        "probes": 3,
        "people": 1,
        "enough_data": False,
    }
    assert result["groups"]["b"]["fnir"] == {
        "rate": 0,
        "interval": pytest.approx([0, 0.975]),
        "errors": 0,
        "probes": 6,
        "people": 1,
        "enough_data": False,
    }
    assert result["groups"]["b"]["fpir"]["errors"] == 0
    assert result["overall"]["fpir"]["rate"] == result["rules"]["facestream"]["strangers_named"] == 1 / 3
    assert result["people_without_group"] == ["Dee"]
    assert result["rows_without_directory"] == [{"line": 6, "person": "Eve"}]
    assert "1 person with no group, counted only in overall: Dee" in process.stderr
    assert "1 row with no directory of photos, ignored: Eve (line 6)" in process.stderr
    assert "FNIR b 0.0% 0.0% to 97.5% 0 6 1 too little data" in " ".join(cli(*arguments).stdout.split())
    assert not cli.state_directory.exists()
