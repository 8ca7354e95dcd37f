import json
import os
from pathlib import Path

import pytest
from hypothesis import settings

from mesolith.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skips_in_ci((yield))


def _no_skips_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI must run every test, but this one skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout with real stones, R's results and the acceptance checks."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the reference data in ../shared")
    return SHARED


@pytest.fixture
def cli(capsys):
    """Run a command that must succeed, and return its JSON summary."""

    def run(*arguments):
        status = main([*map(str, arguments), "--json"])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return json.loads(printed.out)

    return run


@pytest.fixture
def cli_error(capsys):
    """Run a command that must fail, and return what it says."""

    def run(*arguments):
        assert main([*map(str, arguments)]) != 0
        return capsys.readouterr().err

    return run
