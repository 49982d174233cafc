"""`make lint` holds the source to its shape. Each of its rules must be able to fail."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
breaches = runpy.run_path(str(ROOT / ".ci/shape.py"))["breaches"]
CLEAN = {
    "_stats/__init__.pyi": "from .moments import Moments as Moments",
    "_stats/moments.py": "",
    "_analysis/facts.py": "from .._stats import Moments\nraise KeyError('it has four words')",
    "_words/text.py": "sentence = say('{} moved', FeatureName(name))",
}


def package(folder, files):
    for name, text in files.items():
        (path := folder / "regimelens" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return folder / "regimelens"


def test_a_package_of_the_right_shape_passes(tmp_path):
    assert list(breaches(package(tmp_path, CLEAN))) == []


@pytest.mark.parametrize(
    ("file", "code", "complaint"),
    [
        ("_analysis/x.py", "from .._stats.moments import Moments", "not through"),
        ("_analysis/deep/x.py", "def f():\n from ..._stats.moments import Moments", "not through"),
        ("_analysis/x.py", "from .._stats import moments", "does not export"),
        ("_analysis/x.py", "from regimelens._stats.moments import Moments", "absolute name"),
        ("_analysis/x.py", "import regimelens._stats.moments", "absolute name"),
        ("_analysis/__init__.pyi", "from .facts import facts as facts", "name of a module"),
        ("_analysis/x.py", "text = 'Nothing was found here.'", "only facts"),
        ("_report/x.py", "text = say('{} moved', name)", "only _words"),
        ("_cli/x.py", "text = f'`{name}` moved'", "only _words"),
        ("plot/x.py", "names = analysis.record.features", "reaches a record"),
    ],
)
def test_each_breach_is_named_with_its_place(tmp_path, file, code, complaint):
    (found,) = breaches(package(tmp_path, CLEAN | {file: code}))
    assert complaint in found
    assert f"{Path(file)}:" in found
