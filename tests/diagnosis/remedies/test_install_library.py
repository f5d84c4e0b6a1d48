import pytest

from envprobe.diagnosis.remedies.install_library import supply
from envprobe.diagnosis.remedies.render import render
from envprobe.diagnosis.remedies.sentences import sentences
from envprobe.report.document import Report
from envprobe.report.sections.system import System


@pytest.mark.parametrize(
    ("system", "name", "command"),
    [
        ("ubuntu", "libgomp.so.1", "apt install libgomp1,"),
        ("debian", "libgthread-2.0.so.0", "apt install libglib2.0-0,"),
        ("fedora", "libGL.so.1", "dnf install 'libGL.so.1()(64bit)'"),
        ("alpine", "libstdc++.so.6", "apk add so:libstdc++.so.6"),
        ("alpine", "x; rm -rf ~", "apk add so:PACKAGE"),
        ("debian", "libcudart.so.11.0", "pip install nvidia-cuda-runtime-cu11"),
        ("debian", "libcudart.so.13", "pip install 'nvidia-cuda-runtime==13.*'"),
        ("debian", "libcufft.so.12", "pip install 'nvidia-cufft==12.*'"),
        ("debian", "libcusparse.so.12", "pip install nvidia-cusparse-cu12"),
        ("debian", "libcuda.so.1", "--gpus all"),
    ],
)
def test_each_system_gets_its_own_command(system, name, command):
    report = Report(os=System(id=system))
    assert command in sentences(render(supply(report, [name]), report))
