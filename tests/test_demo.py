import re
import runpy
from pathlib import Path


def test_the_demo_learns_the_digits(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples/digits.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert float(re.search(r"accuracy: ([\d.]+)% of 357 images", output)[1]) > 95
    assert "rows/s" in output
