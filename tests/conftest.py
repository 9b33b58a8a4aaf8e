"""Fixtures that run a test once for each backend, and sessions that close themselves."""

import ast
import contextlib
import importlib.util
import os
import re
import shutil

import pytest

from llm_sandbox import InteractiveSandboxSession, SandboxSession

pytest.register_assert_rewrite("support")

import support  # noqa: E402 - after the line above, so that its asserts explain themselves
from support import compilers  # noqa: E402
from support.rigs.cache import CACHE  # noqa: E402

BACKEND_FIXTURES = {
    "backend": support.LOCAL_BACKENDS + support.CONTAINER_BACKENDS,
    "local_backend": support.LOCAL_BACKENDS,
    "container_backend": support.CONTAINER_BACKENDS,
}
# One for each way through the agent: a warm start, another program's jail, and a container.
USUAL_BACKENDS = ("native", "bubblewrap", "docker")
MARKERS = (
    "backends(*names): run on just these backends",
    "every_backend: the launcher or the engine can change the result",
    "slow: left out of the quick stage",
    "container: needs a container engine",
    "posix: needs the build with the portable POSIX layer",
    "windows: needs the Windows wheel and Wine",
    "wheels: needs every cross-built wheel",
    "xdist_group(name): runs in the same worker as the others of that name",
)


def pytest_addoption(parser):
    parser.addoption(
        "--backends",
        default=",".join(
            name for name in BACKEND_FIXTURES["backend"] if name not in support.ONLY_IF_NAMED
        ),
        help="the backends to test, of %(default)s; ssh and always only if they are named",
    )
    parser.addoption("--every-backend", action="store_true", help="as if each test were marked so")


class Headings:
    """Says what each file is about as its first test begins."""

    def __init__(self, config):
        self.config, self.seen = config, set()

    def pytest_runtest_logstart(self, nodeid):
        path = self.config.rootpath / nodeid.partition("::")[0]
        if path not in self.seen and self.config.getoption("verbose") < 0:
            self.seen.add(path)
            about = ast.get_docstring(ast.parse(path.read_text())).partition("\n")[0]
            name = path.relative_to(support.ROOT / "tests")
            self.config.get_terminal_writer().write(f"\n{name}: {about}\n")


def pytest_configure(config):
    # What the tests have made is kept for their next run, and apart from the user's own.
    os.environ["XDG_CACHE_HOME"] = str(CACHE / "xdg")
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Headings(config))
    unknown = set(config.getoption("backends").split(",")) - set(BACKEND_FIXTURES["backend"])
    if unknown:
        raise pytest.UsageError(f"--backends: unknown backend {', '.join(sorted(unknown))}")


def backends_of(test):
    if only := test.get_closest_marker("backends"):
        over_ssh = "native" in only.args and test.path.parent.name == "behaviour"
        return (*only.args, "ssh") if over_ssh else only.args
    everywhere = test.config.getoption("every_backend") or test.get_closest_marker("every_backend")
    if everywhere or test.path.parent.name in ("boundary", "containers"):
        return BACKEND_FIXTURES["backend"]
    return USUAL_BACKENDS


def pytest_generate_tests(metafunc):
    wanted = backends_of(metafunc.definition)
    for fixture, names in BACKEND_FIXTURES.items():
        if fixture in metafunc.fixturenames:
            metafunc.parametrize(fixture, [name for name in names if name in wanted], indirect=True)


def compiles_go(item):
    """Without a cache, a session's first Go program builds much of the standard library."""
    return re.search(r"^test_go_|[\[-]go[]_-]", item.name) and item.path.parent.name != "portable"


def pytest_runtest_setup(item):
    if compiles_go(item) and shutil.which("go") and not item.get_closest_marker("container"):
        compilers.filled("go")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    chosen, kept, dropped = set(config.getoption("backends").split(",")), [], []
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        backends = {parameters[name] for name in BACKEND_FIXTURES if name in parameters}
        (kept if backends <= chosen else dropped).append(item)
        # Each worker starts the engines that it needs.
        for engine in backends.intersection(support.CONTAINER_BACKENDS):
            item.add_marker("container")
            item.add_marker(pytest.mark.xdist_group(engine))
        if compiles_go(item):
            item.add_marker("slow")
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


def available(request):
    support.backend_keywords(request.param)
    return request.param


@pytest.fixture
def backend(request):
    """The name of each backend in turn."""
    return available(request)


@pytest.fixture
def local_backend(request):
    """The name of each backend that needs no container engine."""
    return available(request)


@pytest.fixture
def container_backend(request):
    """The name of each backend that needs a container engine."""
    return available(request)


@pytest.fixture
def open_session():
    """`open_session(backend, kind=SandboxSession, **keywords)`, closed when the test ends.

    The keywords are those of `support.session_keywords`.
    """
    with contextlib.ExitStack() as sessions:

        def opened(backend, kind=SandboxSession, **keywords):
            return sessions.enter_context(kind(**support.session_keywords(backend, **keywords)))

        yield opened


@pytest.fixture(scope="session")
def shared_sessions():
    sessions = {}
    yield sessions
    for shared in sessions.values():
        shared.close()


@pytest.fixture
def session(backend, open_session, shared_sessions):
    """An open Python session with an empty workspace, on each backend.

    Containers are slow to start, so tests share one.
    """
    if backend in support.LOCAL_BACKENDS:
        return open_session(backend)
    if backend not in shared_sessions:
        shared_sessions[backend] = SandboxSession(**support.session_keywords(backend))
    shared = shared_sessions[backend]
    shared.open()
    support.output_of(shared.execute_command("chmod -R u+rwx ./* ; find . -mindepth 1 -delete"))
    return shared


@pytest.fixture
def local_session(local_backend, open_session):
    """An open Python session on each local backend."""
    return open_session(local_backend)


@pytest.fixture
def open_kernel(open_session):
    """Like `open_session`, for an interactive session."""

    def opened(backend="native", kernel_type="python", **keywords):
        if kernel_type == "ipython":
            support.require(importlib.util.find_spec("IPython"), "IPython")
        return open_session(backend, InteractiveSandboxSession, kernel_type=kernel_type, **keywords)

    return opened


@pytest.fixture(params=["python", "ipython"])
def kernel(request, open_kernel):
    """Each type of kernel, on `native`."""
    return open_kernel(kernel_type=request.param)


@pytest.fixture
def plain(open_kernel):
    """The plain kernel, on `native`."""
    return open_kernel()
