import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import FACE, FACES

import figleaf
from figleaf import Policy, PolicyError

TEXT = '# Gesichter zählen\nrule = "majority"\nthreshold = 0.5\n\n[severity]\nFACE_FEMALE = 2\n'


def test_a_labels_own_threshold_beats_the_general_one():
    def scan(**keys):
        return figleaf.scan(FACE, Policy(severity={"FACE_FEMALE": 4}, **keys))

    assert scan(threshold=0.99).flagged is False
    assert scan(threshold=0.99, thresholds={"FACE_FEMALE": 0.5}).severity == 4


def test_the_hash_follows_meaning_and_not_spelling(scanners):
    def hashed(policy):
        return figleaf.Scanner(policy).provenance.policy_sha256

    same = Policy(threshold=0.4, severity={"face_male": 2, "FACE_FEMALE": 1})
    assert hashed(same) == hashed(FACES) != hashed(None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("change", [str, str.upper, lambda text: text.replace("\n", "\r\n")])
def test_files_as_people_save_them(tmp_path, encoding, change):
    (path := tmp_path / "policy.toml").write_bytes(change(TEXT).encode(encoding))
    assert Policy.load(path) == Policy(rule="majority", threshold=0.5, severity={"FACE_FEMALE": 2})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("treshold = 0.5", "unknown key 'treshold'; did you mean threshold"),
        ("[severity]\nFACE_FEMAL = 1", "unknown label 'FACE_FEMAL'.*did you mean FACE_FEMALE"),
        ("[thresholds]\nNOSE = 0.5", "unknown label 'NOSE'"),
        ("[thresholds]\nthreshold = 0.5", "move it above"),
        ("[severity]\nFACE_MALE = 1\nthreshold = 0.5", "move it above"),
        ("[severity]\nFACE_MALE = 7", "from 1 to 4, not FACE_MALE = 7"),
        ("[severity]\nFACE_MALE = 1\nface_male = 2", "twice"),
        ("[severity]", "one or more labels"),
        ("threshold = 40", "at most 1, not 40"),
        ("threshold = nan", "not nan"),
        ("threshold = true", "not True"),
        ("rule = 'most'", "not 'most'"),
        ("threshold = 0,4", "not valid TOML.*line 1"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("#" * 2_000_000, "limit"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_policy_names_its_fault(tmp_path, text, cause):
    (path := tmp_path / "policy.toml").write_text(text)
    with pytest.raises(PolicyError, match=cause):
        figleaf.Scanner(path)


@given(
    st.lists(
        st.sampled_from(
            [
                "rule",
                "threshold",
                "[severity]",
                "[[thresholds]]",
                "x.y",
                " = ",
                "1",
                "0.5",
                "'any'",
                "[1]",
                "{}",
                "\n",
            ]
        )
    )
)
def test_any_text_gives_a_policy_or_a_policy_error(tmp_path_factory, words):
    (path := tmp_path_factory.getbasetemp() / "any.toml").write_text("".join(words))
    try:
        assert isinstance(Policy.load(path), Policy)
    except PolicyError as error:
        assert "any.toml" in str(error)
