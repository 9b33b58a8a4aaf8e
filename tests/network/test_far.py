"""Over SSH, the proxy runs on the far machine, and leaves nothing there."""

from pathlib import Path

import pytest
from clients import evaluate

from llm_sandbox import NetworkPolicy, SandboxSession, Secret
from support import (
    backend_keywords,
    descendants,
    is_running,
    output_of,
    package_index,
    processes_named,
    wait_until,
)
from support.rigs import sshd


@pytest.mark.slow
def test_installs_secrets_and_denials(root, secure, monkeypatch):
    keywords = backend_keywords("ssh")
    for name, value in package_index.publish_python(root, "https://example.test").items():
        monkeypatch.setenv(name, value)
    policy = NetworkPolicy(["a.example.test"], True, [Secret("TOKEN", "the-value", ["*.test"])])
    with SandboxSession(network=policy, libraries=["answer"], **keywords) as session:
        assert output_of(session.run("import answer; print(answer.value)")) == "42\n"
        each = "get(f'https://{h}example.test/page', Authorization=os.environ['TOKEN'])"
        pages, result = evaluate(session, f"[{each} for h in ('a.', '')]")
        assert (pages[0], result.denied_hosts) == ("content", ["example.test:443"])
        assert secure.seen[-1][2]["Authorization"] == "the-value"
        proxies = descendants(sshd.shared().pid) & processes_named("sandbox-proxy")
        copies = [Path(Path(f"/proc/{pid}/cmdline").read_text().split("\0")[0]) for pid in proxies]
        assert len(proxies) == 2
        session.set_network("none")
        assert "403" in evaluate(session, "get('https://a.example.test/')")[0]
    wait_until(lambda: not any(map(is_running, proxies)), "the proxies have ended")
    wait_until(lambda: not any(copy.parent.exists() for copy in copies), "their files are gone")
