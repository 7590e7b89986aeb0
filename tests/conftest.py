"""Fixtures: a miniature ESM-2, a made-up labelled set, and a model trained on both."""

import functools
import http.server
import os
import threading

import hypothesis
import pytest
from huggingface_hub import constants as hub
from support import TINY, write_domains, write_esm

import fold_jax
from fold_jax.cli.main import main

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("seeded")
# httpcore2 2.19 cannot connect with a timeout of over 24 days, which overflows epoll.
hub.HF_HUB_ETAG_TIMEOUT = min(hub.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(hub.HF_HUB_ETAG_TIMEOUT)  # for the processes that tests start


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="session", autouse=True)
def mirror(tmp_path_factory):
    """Keeps the tests out of the user's cache, and serves their downloads from this folder on loopback."""
    folder = tmp_path_factory.mktemp("mirror")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.environ["FOLD_JAX_MIRROR"] = f"http://127.0.0.1:{server.server_port}"
        os.environ["FOLD_JAX_CACHE"] = str(tmp_path_factory.mktemp("cache"))
        yield folder
        server.shutdown()


@pytest.fixture(scope="session")
def esm_folder(tmp_path_factory):
    return write_esm(tmp_path_factory.mktemp("esm"))


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    return write_domains(tmp_path_factory.mktemp("data") / "labelled.fa")


@pytest.fixture(scope="session")
def overrides(esm_folder, labelled):
    return TINY | {"data": str(labelled), "features.esm": str(esm_folder)}


@pytest.fixture(scope="session")
def workdir(tmp_path_factory, overrides):
    folder = tmp_path_factory.mktemp("run")
    fold_jax.train("tiny", folder, overrides=overrides)
    return folder


@pytest.fixture(scope="session")
def model(workdir):
    return fold_jax.Model(workdir, precision="float32")


@pytest.fixture(params=["cuda", "tpu"])
def accelerator(request, monkeypatch):
    """A platform to lower for. The code takes the branches that it would take there."""
    monkeypatch.setattr("jax.default_backend", lambda: request.param.replace("cuda", "gpu"))
    return request.param


@pytest.fixture
def cli(capsys):
    """Runs a command line in this process, and gives its status, standard output and standard error."""

    def run(*arguments):
        try:
            main([str(argument) for argument in arguments])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
