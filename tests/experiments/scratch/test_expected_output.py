import pytest

from envprobe.experiments.scratch.consent import ExperimentError
from envprobe.experiments.scratch.expected_output import Expected
from envprobe.experiments.scratch.run_command import Request, record_run


def difference(folder, wanted, printed, tolerance=1e-4, encoding="utf-8"):
    (folder / "right.txt").write_text(wanted, encoding, newline="\r\n")
    (folder / "out").write_bytes(printed.encode(errors="surrogateescape"))
    return Expected.read(folder / "right.txt", tolerance).difference(folder / "out", str)


@pytest.mark.parametrize(
    "wanted, printed, agree",
    [
        ("loss=0.123456, n=3", "loss=0.123461, n=3", True),
        ("loss=0.1234", "loss=0.1244", False),
        ("[1.0 -0. 3e-7]", "[ 1.  0.\n -2e-07 ]\n\n", True),
        ("rate 1e-05", "rate 5e-05", False),
        ("id 1000000", "id 1000001", False),
        ("2", "2.00001", True),
        ("1.5", "-1.5", False),
        ("1 2", "12", False),
        ("0.5", "nan", False),
        ("nan inf", "nan inf", True),
        ("12e999", "13e999", False),
        ("v1.00001 layer1", "v1.00002 layer1", False),
        ("1.20000.3", "1.20001.3", False),
        ("cat", "\x1b[1mcat\x1b[0m", True),
        ("caf\ufffd", "caf\udce9", False),
        ("猫", "犬", False),
    ],
)
def test_what_agrees(tmp_path, wanted, printed, agree):
    assert (difference(tmp_path, wanted, printed) is None) == agree


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_and_a_wider_tolerance(tmp_path, encoding):
    assert difference(tmp_path, "été\n0.50\n", "été\n0.51", 0.05, encoding) is None


def test_the_first_difference_is_quoted(tmp_path):
    said = [difference(tmp_path, "a\nb 1", printed) for printed in ("a\nb 2", "a", "a b 1\nc")]
    assert said == [
        "printed `b 2`, but line 2 of right.txt is `b 1`",
        "did not print `b 1`, line 2 of right.txt",
        "printed `c`, after the end of right.txt",
    ]
    assert "0 0 7" in difference(tmp_path, "0 " * 200 + "6", "0 " * 200 + "7")


def test_a_quoted_line_is_redacted(tmp_path):
    expected = Expected("right.txt", "nothing", 0)
    request = Request(
        ["/bin/sh", "-c", "echo $API_TOKEN"], {"API_TOKEN": "x7Qk29vLp0Zr"}, expected=expected
    )
    recorded = record_run(request, tmp_path)
    assert recorded.missed == "output" and "x7Qk" not in recorded.ending


@pytest.mark.parametrize(
    "data, tolerance, said",
    [
        (None, 0, "no such file"),
        (b" \n", 0, "empty"),
        (b"caf\xe9", 0, "not text"),
        (b"1", -1, "--tol"),
    ],
)
def test_bad_input(tmp_path, data, tolerance, said):
    if data is not None:
        (tmp_path / "file").write_bytes(data)
    with pytest.raises(ExperimentError, match=said):
        Expected.read(tmp_path / "file", tolerance)


@pytest.mark.parametrize(
    "more", [{"slower_than": 60}, {"slower_than": float("nan")}, {"slower_than": 1, "until": "a"}]
)
def test_bad_limits(more):
    with pytest.raises(ExperimentError, match="--slower-than"):
        Request(["true"], {}, timeout=60, **more)
