import subprocess
import sys

import robustxai as rx


def test_every_public_name_resolves():
    assert [name for name in rx.__all__ if getattr(rx, name) is None] == []
    assert callable(rx.run)
    assert not hasattr(rx, "nothing")


def test_the_command_line_starts_without_the_heavy_libraries():
    code = "import sys, robustxai.cli; print({'numpy', 'pandas', 'shap'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
