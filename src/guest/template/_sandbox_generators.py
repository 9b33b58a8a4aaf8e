"""Finds the random generators that preloading made, so that each call can seed them afresh.

A generator that was seeded with a constant must stay as it is. Only a second import tells such a
seed from one that was made of the time, the process id or another generator's numbers.
"""

import gc
import marshal
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, NoReturn

    Reseed = Callable[[Any, int], object]
    Methods = tuple[Callable[[Any], Any], Reseed]
    Found = list[tuple[Any, int, Reseed]]  # each generator with a digest of its state

CONTROL_FD = 3
TWIN_CLOCK_LEAD_SECONDS = 100_000


def _twister_state(twister: "Any") -> object:
    if isinstance(twister, getattr(sys.modules.get("random"), "SystemRandom", ())):
        return None
    return sys.modules["_random"].Random.getstate(twister)


def _reseed_twister(twister: "Any", seed: int) -> None:
    sys.modules["_random"].Random.seed(twister, seed)
    if hasattr(twister, "gauss_next"):
        twister.gauss_next = None


def _reseed_sequence(sequence: "Any", seed: int) -> None:
    kept = {key: value for key, value in sequence.state.items() if key != "entropy"}
    sys.modules["numpy.random"].SeedSequence.__init__(sequence, seed, **kept)


def _reseed_bits(bits: "Any", seed: int) -> None:
    bits.state = type(bits)(seed).state


def _spare_normal(legacy: "Any") -> object:
    """A RandomState draws normal numbers in pairs. All else is in its bit generator."""
    state = legacy.get_state(legacy=False)
    return state["gauss"] if state["has_gauss"] else None


# For each class: its state, or None if it has none to repeat; and how it takes a new seed.
CLASSES: "dict[tuple[str, str], Methods]" = {
    ("_random", "Random"): (_twister_state, _reseed_twister),
    ("numpy.random", "SeedSequence"): (lambda g: g.pool, _reseed_sequence),
    ("numpy.random", "BitGenerator"): (lambda g: g.state, _reseed_bits),
    ("numpy.random", "RandomState"): (_spare_normal, lambda g, _: g.standard_normal()),
    ("torch", "Generator"): (lambda g: g.get_state().tolist(), lambda g, s: g.manual_seed(s >> 64)),
}

# What is behind a module's own functions, such as random.random(). Its import seeds that afresh.
GLOBALS: "dict[str, Callable[[Any], list[Any]]]" = {
    "random": lambda module: [module._inst],
    "numpy.random": lambda module: [bits := module.mtrand._rand._bit_generator, bits._seed_seq],
    "torch": lambda module: [module.default_generator],
}


def _loaded_classes() -> "dict[type, Methods]":
    return {
        getattr(sys.modules[module], name): methods
        for (module, name), methods in CLASSES.items()
        if hasattr(sys.modules.get(module), name)
    }


def _generators_among(objects: "list[Any]") -> "Found":
    classes = _loaded_classes()
    kinds = {k: classes[b] for k in set(map(type, objects)) for b in k.__mro__ if b in classes}
    found = []
    for generator in {id(o): o for o in objects if type(o) in kinds}.values():
        read, reseed = kinds[type(generator)]
        if (state := read(generator)) is not None:
            # Later versions of the format depend on reference counts.
            found.append((generator, hash(marshal.dumps(state, 2)), reseed))
    return found


def _all_generators() -> "Found":
    tracked = level = gc.get_objects()
    # What the collector does not track is reached through what it does.
    untracked: dict[int, Any] = {}
    while level := [
        o
        for o in gc.get_referents(*level)
        if type(o) is not str and not gc.is_tracked(o) and id(o) not in untracked
    ]:
        untracked.update(zip(map(id, level), level, strict=True))
    return _generators_among([*tracked, *untracked.values()])


def _global_states(module: str) -> set[int]:
    try:
        generators = GLOBALS[module](sys.modules[module])
    except (KeyError, AttributeError):  # not imported, or another module of that name
        return set()
    return {state for _, state, _ in _generators_among(generators)}


class _Twin:
    """A fork from before the imports, which repeats them if it is asked to."""

    def __init__(self, modules: list[str]) -> None:
        order, self.order = os.pipe()
        self.answer, answer = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            self._repeat(modules, order, answer)
        os.close(order)
        os.close(answer)

    def _repeat(self, modules: list[str], order: int, answer: int) -> "NoReturn":
        try:
            os.close(self.order)
            nowhere = os.open(os.devnull, os.O_RDWR)
            for fd in set(range(CONTROL_FD + 1)) - {order, answer}:
                os.dup2(nowhere, fd)
            if os.read(order, 1) == b"y":
                now = time.time
                time.time = lambda: now() + TWIN_CLOCK_LEAD_SECONDS
                for module in modules:
                    __import__(module)
                with open(answer, "wb") as pipe:
                    marshal.dump({state for _, state, _ in _all_generators()}, pipe)
        finally:
            os._exit(0)

    def finish(self, *, repeat: bool) -> "set[int] | None":
        """Returns the states that its generators came to, or None if its imports failed."""
        os.write(self.order, b"y" if repeat else b"n")
        os.close(self.order)
        try:
            with open(self.answer, "rb") as pipe:
                return set(marshal.load(pipe) if repeat else ())
        except EOFError:
            return None
        finally:
            os.waitpid(self.pid, 0)


class Generators:
    """Call `watch` before the imports, `find` after them, and `reseed` in each fork."""

    def __init__(self, template: "ModuleType") -> None:
        self.template = template
        self.found: Found = []

    def watch(self, modules: list[str]) -> None:
        self.c_sample = self._sample_c_generators()
        self.twin = _Twin(modules)
        # States that are known to come from the system, which spares most imports their repeat.
        self.fresh = {state for module in GLOBALS for state in _global_states(module)}
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name in GLOBALS:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if spec := finder.find_spec(name, path, target):
                    self._note_states_after(name, spec.loader)
                    return spec
        return None

    def _note_states_after(self, name: str, loader: "Any") -> None:
        def exec_module(module: "ModuleType") -> None:
            del loader.exec_module
            loader.exec_module(module)
            self.fresh |= _global_states(name)

        # Such a loader serves this one module. With any other, the twin decides.
        if type(loader).__name__ == "SourceFileLoader":
            loader.exec_module = exec_module

    def _sample_c_generators(self) -> bytes:
        """Their next number, drawn in a fork so that it is still the next."""
        sample, theirs = os.pipe()
        if (child := os.fork()) == 0:
            os.write(theirs, b"%d" % self.template.c_random())
            os._exit(0)
        os.close(theirs)
        os.waitpid(child, 0)
        with open(sample, "rb") as pipe:
            return pipe.read()

    def find(self) -> str:
        """Returns what the imports did that forks cannot make up for, if anything."""
        sys.meta_path.remove(self)
        generators = _all_generators()
        unexplained = {state for _, state, _ in generators} - self.fresh
        repeated = self.twin.finish(repeat=bool(unexplained))
        if repeated is None:
            return "made random generators, and failed when it was repeated"
        constant = unexplained & repeated
        for module in GLOBALS:
            # Cold, that holds for a program that imports the library, and for no other.
            if constant & _global_states(module):
                return f"seeded the global generator of {module} with a constant"
        if self._sample_c_generators() != self.c_sample:
            return "used the C library's random generator"
        self.found = [generator for generator in generators if generator[1] not in constant]
        return ""

    def reseed(self) -> None:
        """Generators that were copies of each other stay so."""
        seeds: dict[int, int] = {}
        for generator, state, reseed in self.found:
            reseed(generator, seeds.setdefault(state, int.from_bytes(os.urandom(16), "big")))
