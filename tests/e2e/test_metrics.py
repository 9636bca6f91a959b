import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import eventually, python

from pulse.base.workspace import Workspace
from pulse.fleet import metrics

ALERTS = Path(__file__).parents[2] / "docs" / "alerts.yml"
AWKWARD = 'a"b\\c} 1 é'
JOB = python("import pulse, time; print('up', flush=True); pulse.progress(3, 8); time.sleep(60)")
needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")


def promtool(*words, **options):
    done = subprocess.run(["promtool", *words], capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr


def values(threshold=None):
    samples, _ = metrics.collect(Workspace.find(), threshold)
    return {f"{s.name[6:]} {s.labels.get('state', '')}".strip(): s.value for s in samples}


@pytest.fixture
def job(pulse):
    started = pulse.spawn("run", "--name", AWKWARD, "--", *JOB)
    eventually(lambda: {"run_progress_done", "run_memory_bytes"} <= values().keys())
    return started


def test_a_run_is_stalled_only_by_a_threshold_and_never_in_a_pause(pulse, job):
    found = values()
    assert (found["run_progress_done"], found["run_progress_target"]) == (3, 8)
    assert found["runs running"] == found["run_state running"] == 1
    assert found["run_memory_bytes"] > 1 << 20
    assert "run_stalled" not in found
    assert values(3600)["run_stalled"] == 0
    eventually(lambda: values(0.1)["run_stalled"])
    pulse("pause", "last", "--for", "1m", "--reason", "quota")
    assert (values(0.1)["run_stalled"], values()["run_state paused"]) == (0, 1)


def test_a_watchers_verdict_stands_until_it_is_late(pulse, job, monkeypatch):
    watcher = pulse.spawn("watch", "--threshold", "200ms", "--every", "100ms", "--cooldown", "1h")
    eventually(lambda: values().get("run_state silent-stall") and values()["queue_items"])
    assert values()["run_watched"] == values()["run_stalled"] == 1
    watcher.kill()
    watcher.wait()
    pulse("pause", "last", "--for", "1m", "--reason", "quota")
    monkeypatch.setattr(metrics, "_LATE_S", 0)
    eventually(lambda: values().get("run_state paused"))
    assert values()["run_watched"] == 0


def test_finished_runs_are_told_by_name_without_their_records(pulse, project):
    for code in (0, 3):
        pulse("run", "--name", "nightly", "--", *python(f"raise SystemExit({code})"))
    for record in project.glob("work/.pulse/runs/*/record.json"):
        record.write_text("{")
    found = values()
    assert (found["last_run_exit_code"], found["unreadable_files"]) == (3, 0)
    assert abs(found["last_run_end_timestamp_seconds"] - time.time()) < 60


@pytest.mark.skipif(os.name == "nt", reason="needs file modes")
def test_the_file_is_replaced_whole_and_readable_by_all(pulse, project):
    target = project / "pulse.prom"
    assert pulse("metrics", "--output", target, umask=0o077).stdout == ""
    with target.open() as reader:
        first = target.read_text()
        assert pulse.json("metrics", "--output", target)["metrics"]
        assert reader.read() == first != target.read_text()
    assert target.stat().st_mode & 0o777 == 0o644
    assert list(project.iterdir()) == [target]
    assert pulse("metrics", "--output", project).returncode == 2
    assert pulse("metrics", "--output", "no/such/pulse.prom").returncode == 1


@needs_promtool
def test_promtool_accepts_every_metric(pulse, job):
    pulse("run", "--name", "nightly", "--", *python("pass"))
    text = pulse("metrics", "--threshold", "1h").stdout
    assert all(f"\n{name}{{" in text for name in metrics.HELP)
    assert r'name="a\"b\\c} 1 é"' in text
    odd = metrics.MetricSample("pulse_runs", {"project": "/a\nb\x1b\udcff"}, 1)
    for each in (text, metrics.exposition([odd])):
        promtool("check", "metrics", input=each)


@needs_promtool
def test_each_example_alert_fires_on_its_metric_and_not_before(project):
    promtool("check", "rules", ALERTS)
    series = {
        "PulseRunStalled": "pulse_run_stalled",
        "PulseRunLost": 'pulse_run_state{state="lost"}',
        "PulseStruckOut": "pulse_struck_out",
        "PulseLastRunFailed": 'pulse_last_run_exit_code{name="nightly"}',
        "PulseQueueWaiting": "pulse_queue_items",
        "PulseMetricsStale": "pulse_metrics_timestamp_seconds",
        "PulseFilesUnreadable": "pulse_unreadable_files",
    }
    assert {name.partition("{")[0] for name in series.values()} <= metrics.HELP.keys()
    inputs = [{"series": name, "values": "0x4 1x60"} for name in series.values()]
    firing = 'count(ALERTS{alertstate="firing"}) or vector(0)'
    expected = [
        {"expr": firing, "eval_time": at, "exp_samples": [{"labels": "{}", "value": count}]}
        for at, count in (("3m", 0), ("20m", len(series) - 1), ("50m", len(series)))
    ]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": expected}
    (project / "test.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [case]}))
    promtool("test", "rules", "test.yml")
