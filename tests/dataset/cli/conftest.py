import json

import pytest

from feedline.dataset.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Gives the status, the output (parsed, after --json) and the errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as end:
            status = end.code
        output, errors = capsys.readouterr()
        return status, json.loads(output) if "--json" in arguments else output, errors

    return run
