import pytest

from facestream.core.errors import SetupError
from facestream.evaluation.groups import GroupAssignment, GroupRow, read_group_assignment

NAMES_BY_LABEL = {0: "Ann", 2: "Ben", 3: "Zoë"}


def read_groups(directory, content, names_by_label=NAMES_BY_LABEL):
    path = directory / "groups.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_group_assignment(path, names_by_label)


@pytest.mark.parametrize(
    "content",
    [
        "person,group\nAnn,f\nBen,m\nZoë,f\n",
        "\ufeffPERSON;Sex\r\nann;f\r\n;\r\n\r\nBEN ; m\r\nZOE\u0308;F\r\n",
        "Directory\tCohort\nAnn/\tf\nBen/\tm\nZoë/\tf".encode("utf-16"),
        "People, by sex\nName,\n\nGroup,Name,\nm,Ben,\nf,Ann,\nGroup,Name,\nf,Zoë,\nf,Ann,\n",
        'id,name,notes,gender\n1,Ann,"two\nlines",f\n2,Ben,,m\n3,Zoë,,f\n',
        "name|folder|sex|group\nA|Ann|x|f\nB|Ben|x|m\nZ|Zoë|x|f\n",
    ],
)
def test_dialects_give_same_assignment(tmp_path, content):
    assert read_groups(tmp_path, content) == GroupAssignment({"f": [0, 3], "m": [2]}, [], [])


def test_ungrouped_people_and_unmatched_rows_are_listed(tmp_path):
    assert read_groups(tmp_path, "person,sex\nAnn,f\nBen,N/A\n\nDan,x\n,f\n") == GroupAssignment(
        {"f": [0]}, ["Ben", "Zoë"], [GroupRow(5, "Dan", "x"), GroupRow(6, "", "f")]
    )


def test_directories_that_differ_in_case_need_exact_names(tmp_path):
    names_by_label = {0: "ann", 1: "Ann"}
    assignment = read_groups(tmp_path, "person,group\nAnn,a\nann,b\n", names_by_label)
    assert assignment.labels_by_group == {"a": [1], "b": [0]}
    with pytest.raises(SetupError, match="line 2 matches the directories ann and Ann"):
        read_groups(tmp_path, "person,group\nANN,a\n", names_by_label)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("", "the file is empty"),
        ("Ann,f\nBen,m\n", "no header with the columns person and group"),
        ("person\nAnn\n", "no header with the columns person and group"),
        ("person,group\n", "a header but no data rows"),
        ("person,sex,age\nAnn,f,30\n", r"more than one column matches `group` \(sex, age\)"),
        ("person,group\nAnn,f\nann,m\n", "ann is in the group f on line 2 and in m on line 3"),
        ("person,group\nAnn,f,30\n", "line 2 has more cells than the header"),
        ('person,group\nAnn,"f\nBen,m\n', "line 2 has an unclosed quote.*; correct it$"),
        ("person,group\nDan,m\nAnn,\n", "no row has both a group and .* such as Ann"),
        ("person,group\nZoë,f\n".encode("latin-1"), "not UTF-8"),
    ],
)
def test_invalid_file_is_rejected(tmp_path, content, expected_message):
    with pytest.raises(SetupError, match=rf"groups\.csv: .*{expected_message}"):
        read_groups(tmp_path, content)
