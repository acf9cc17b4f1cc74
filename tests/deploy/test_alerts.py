import re
import subprocess
from pathlib import Path

import yaml
from support import ROOT, program

RULES = ROOT / "deploy/prometheus"
CASES = Path(__file__).with_name("alert_cases.yml")


def promtool(*arguments):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_configuration_is_valid():
    promtool("check", "config", RULES / "prometheus.yml", RULES / "local.yml")


def test_the_rules_fire_when_they_should_and_only_then():
    promtool("test", "rules", CASES)


def test_every_alert_has_a_case_and_advice():
    (group,) = yaml.safe_load((RULES / "alerts.yml").read_text())["groups"]
    alerts = {rule["alert"] for rule in group["rules"]}
    fired = {
        check["alertname"]
        for case in yaml.safe_load(CASES.read_text())["tests"]
        for check in case.get("alert_rule_test", [])
        if check["exp_alerts"]
    }
    pages = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert fired == alerts
    assert set(re.findall(r"^\| `(Mimolink\w+)`", pages, re.MULTILINE)) == alerts
