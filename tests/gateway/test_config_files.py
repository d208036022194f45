"""The Prometheus, Grafana and JSON Schema files in config/."""

import json
import re
import shutil
import subprocess

import httpx2
import jsonschema
import pytest
import yaml

from scripts.write_schemas import CONFIG_DIRECTORY, build_schemas
from tests.support.system import PROJECT_ROOT, find_free_port, is_port_listening, require_program, wait_until


def test_alert_rules_pass_their_promtool_tests():
    test_path = PROJECT_ROOT / "tests/gateway/alerts_test.yml"
    subprocess.run([require_program("promtool"), "test", "rules", test_path], check=True)


def test_prometheus_has_data_for_every_grafana_query_and_alert_metric(enrolled_cli, clip):
    webhooks = {"unreachable": {"url": f"http://127.0.0.1:{find_free_port()}/", "secret": "x"}}
    cameras = {"door": {"source": str(clip), "loop": True}}
    enrolled_cli.write_config(cameras=cameras, webhooks=webhooks, rules={"staff": {"status": "known"}})
    service, directory = enrolled_cli.start_service(), enrolled_cli.directory
    config_text = (CONFIG_DIRECTORY / "prometheus.yml").read_text().replace("15s", "1s")
    config_text = config_text.replace("127.0.0.1:8742", service.url.removeprefix("http://"))
    (directory / "prometheus.yml").write_text(config_text)
    shutil.copy(CONFIG_DIRECTORY / "alerts.yml", directory)
    port = find_free_port()
    command = [require_program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command.append(f"--web.listen-address=127.0.0.1:{port}")
    prometheus = enrolled_cli.enter_context(subprocess.Popen(command, cwd=directory))
    enrolled_cli.callback(prometheus.kill)
    wait_until(lambda: is_port_listening(port))

    def has_data(query):
        parameters = {"query": query.replace("$instance", ".*").replace("$__rate_interval", "1m")}
        response = httpx2.get(f"http://127.0.0.1:{port}/api/v1/query", params=parameters, trust_env=False)
        results = response.json()["data"]["result"] if response.is_success else []
        return results and all(series["value"][1] != "NaN" for series in results)

    panels = json.loads((CONFIG_DIRECTORY / "grafana.json").read_text())["panels"]
    panel_queries = [target["expr"] for panel in panels for target in panel["targets"]]
    assert len(panel_queries) > len(panels) > 10
    alert_metric_names = re.findall(r"facestream_\w+", (CONFIG_DIRECTORY / "alerts.yml").read_text())
    assert alert_metric_names
    for query in [*panel_queries, *alert_metric_names]:
        wait_until(lambda query=query: has_data(query), query)


def test_committed_schemas_equal_the_generated_schemas():
    schemas = build_schemas()
    assert schemas.keys() >= {"events.schema.json", "facestream.schema.json"}
    for filename, schema in schemas.items():
        jsonschema.Draft202012Validator.check_schema(schema)
        committed_schema = json.loads((CONFIG_DIRECTORY / filename).read_text())
        assert committed_schema == json.loads(json.dumps(schema)), "run scripts/write_schemas.py"


def test_settings_schema_accepts_the_example_and_rejects_an_invalid_value():
    schema = build_schemas()["facestream.schema.json"]
    example_text = (CONFIG_DIRECTORY / "facestream.yaml").read_text()
    uncommented_settings = yaml.safe_load(re.sub(r"(?m)^( *)#(?=[a-z]| {2})", r"\1", example_text))
    assert {"mqtt", "webhooks", "tls"} <= uncommented_settings.keys()
    for settings in (yaml.safe_load(example_text), uncommented_settings):
        jsonschema.validate(settings, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"cameras": {"door": {"source": "a.mp4", "fps": 0}}}, schema)
