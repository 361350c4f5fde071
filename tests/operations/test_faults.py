"""The short form of benchmarks/faults.py."""

from tests.harness import faults, workload
from tests.standins.bedrock import Bedrock


def test_faults_lose_nothing_and_leave_the_graph_of_a_calm_run(start_server, tmp_path):
    saves = list(workload.saves(400))
    with Bedrock() as model:
        model.answers(workload.reading)
        server = start_server(**model.settings)
        calm = faults.calm_run(server.org(), server.settings.database_url, saves)
    assert {one[-1] for one in calm.graph} >= {"declared", "property_inference", "llm_inference"}

    with faults.Storm(tmp_path, copies=1, seed=0) as storm:
        stormy = storm.run(saves, clients=8, rounds=1)
    assert storm.retries
    assert faults.differences(calm, stormy) == []
