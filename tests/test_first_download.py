"""A first download that fails or is stopped says so, and running the cell again mends it."""

import pytest
from local_hub import OWNER, local_hub
from real_kernel import PATIENCE_SECONDS, kernel
from tiny_models import tiny_folder

START = """
import time
from tsllm_nb import LanguageModel

sleep = time.sleep
time.sleep = lambda seconds: sleep(min(seconds, 0.01))  # between the hub client's retries

def load(name):
    llm = LanguageModel(name)
    print(llm.fingerprint, llm.embed_text("a slow rise").sum())
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_folder(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def server(folder):
    with local_hub(folder) as server:
        yield server


@pytest.fixture
def hub(server):
    server.fault, server.strikes, server.struck = None, "", 0
    return server


@pytest.fixture(scope="module")
def student(server, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    variables = {"HF_HOME": str(home), "HF_HUB_CACHE": str(home / "hub"), "HF_ENDPOINT": server.url}
    with kernel(home, **variables, HF_HUB_OFFLINE="0", HF_HUB_ETAG_TIMEOUT="60") as student:
        assert student.run(START) == ""
        yield student


@pytest.fixture(scope="module")
def whole(student, folder):
    """What the model prints when it has every weight and its own tokenizer."""
    printed = student.run(f"load({folder!r})")
    assert "tensor(" in printed
    return printed


@pytest.mark.parametrize("fault", ["down", "busy", "cut"])
@pytest.mark.parametrize("file", ["config.json", "tokenizer", "model.safetensors"])
def test_a_failed_download_says_so_and_a_rerun_mends_it(student, hub, whole, fault, file):
    name = f"{OWNER}/{fault}-{len(file)}"
    hub.fault, hub.strikes = fault, file
    error = student.run(f"load({name!r})")
    assert hub.struck
    hub.fault = None
    assert student.run(f"load({name!r})") == whole
    assert error.startswith("ValueError") and name in error, error
    assert "download" in error and "again" in error, error


def test_a_stopped_download_leaves_nothing_broken(student, hub, whole):
    hub.fault, hub.strikes = "stall", "model.safetensors"
    request = student.start(f"load('{OWNER}/stopped')")
    assert hub.stalled.wait(PATIENCE_SECONDS)
    student.stop()
    assert student.finish(request).startswith("KeyboardInterrupt")
    hub.fault = None
    assert student.run(f"load('{OWNER}/stopped')") == whole


def test_a_downloaded_model_loads_while_the_hub_is_down(student, hub, whole):
    assert student.run(f"load('{OWNER}/kept')") == whole
    hub.fault = "down"
    assert student.run(f"load('{OWNER}/kept')") == whole


def test_a_wrong_name_is_not_blamed_on_the_network(student, hub):
    assert "spelling" in student.run("load('nobody/nothing')")
