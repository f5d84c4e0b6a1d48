"""Error lines that the catalogue does not know."""

import pytest

from envprobe.pasted.dumps import read_dumps


@pytest.mark.parametrize(
    "line",
    [
        "src/quant.c:41:7: error: redefinition of 'dot'",
        "net.obj : error LNK2005: alloc already defined in core.obj",
        "make[2]: *** [Makefile:14: quant.o] Error 1",
        "serve.py: error: unrecognized arguments: --fast",
        "terminate called after throwing an instance of 'Oops'",
        "==41==ERROR: AddressSanitizer: heap-use-after-free on address 0x60",
        "error loading model: unknown tensor type 55",
    ],
)
def test_an_error_line_is_the_failure(line):
    run = read_dumps(f"It stops here:\n\n```\n{line}\n```\n").run
    assert (run.outcome, run.output) == ("failed", line)


@pytest.mark.parametrize(
    ("prefix", "line"), [("", "reader: failed to open it"), ("10:11:12 ERROR ", "no cache")]
)
def test_a_complaint_is_kept_but_is_no_failure(prefix, line):
    run = read_dumps(f"{prefix}{line}\n").run
    assert (run.outcome, run.output) == (None, line)


@pytest.mark.parametrize(
    "text", ["I get this error: it is slow.", 'print("a: error: b")', "### Error:", "error: "]
)
def test_prose_and_source_code_are_no_errors(text):
    assert read_dumps(text + "\n") is None


def test_a_known_failure_is_not_diluted():
    run = read_dumps("ImportError: No module named cv2\n\nsetup.sh: error: step 3\n").run
    assert "step 3" not in run.output
