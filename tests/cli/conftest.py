import pytest
from click.testing import CliRunner

from regimelens._cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in an empty folder, and insist on its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, code=0, stdin=None):
        result = CliRunner().invoke(
            main, [*line.split(), *map(str, more)], stdin, catch_exceptions=False
        )
        assert result.exit_code == code, result.output
        assert "Cannot process the input" not in result.stderr
        return result

    return run
