"""One way of fuzzing: `python -m fuzz.worker guided|stretched SECONDS TARGET...`.

Instrumenting envprobe is slow, so it is done once, and each target runs in a forked process. A
fault does not end the run: the smallest input for each error and line is saved.
"""

import contextlib
import hashlib
import multiprocessing
import os
import random
import resource
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path

from fuzz import mutations

FOLDER = Path(__file__).parents[1] / ".fuzz"
MEMORY = 1024**3
"""Of address space, so that memory counts as soon as it is asked for."""

_LARGEST_FILE = 128 * 1024**2
_LONGEST_SEED = 8192
# How much longer code takes when atheris records its branches.
_SLOWDOWN = 10
_FOUND = 3


class TooSlow(BaseException):
    """No parser catches this."""


class Run:
    def __init__(self, name, target, seconds, patience):
        self.target, self.patience = target, patience
        self.name = name
        self.faults = FOLDER / "faults" / name
        self.inputs = 0
        self.smallest = {}
        self.end = time.process_time() + seconds
        signal.signal(signal.SIGPROF, self._expired)
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE, _LARGEST_FILE))

    def _expired(self, number, frame):
        raise TooSlow

    def attempt(self, data):
        self.inputs += 1
        try:
            signal.setitimer(signal.ITIMER_PROF, self.patience)
            try:
                self.target.run(data)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        except (Exception, TooSlow) as error:
            self._save(data, error)
            # A slow input must not use up the time that was meant for the others.
            self.end += self.patience / 2 if isinstance(error, TooSlow) else 0
        if time.process_time() > self.end:
            faults = [self.faults / kind for kind in sorted(self.smallest)]
            print(f"{self.name}: {self.inputs} inputs", *faults, sep="\n  ", flush=True)
            # libFuzzer has no way to be told that the time is up.
            os._exit(_FOUND if faults else 0)

    def _save(self, data, error):
        frames = traceback.extract_tb(error.__traceback__)
        last = [frames[0], *(each for each in frames if "/envprobe/" in each.filename)][-1]
        kind = f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
        if len(data) < self.smallest.get(kind, sys.maxsize):
            self.smallest[kind] = len(data)
            self.faults.mkdir(parents=True, exist_ok=True)
            (self.faults / kind).write_bytes(data)
            (self.faults / f"{kind}.txt").write_text(
                "".join(traceback.format_exception(error))[-8000:], errors="replace"
            )


def guided(targets, name, seconds):
    import atheris

    target = targets.TARGETS[name]
    inputs = [*targets.own_inputs(name), *targets.shared_inputs(name, _LONGEST_SEED)]
    corpus = FOLDER / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for data in inputs:
        (corpus / hashlib.sha1(data).hexdigest()).write_bytes(data)
    is_document = target.mutate is mutations.document

    def mutate(data, longest, seed):
        chance = random.Random(seed)
        if is_document or chance.random() < 0.5:
            return target.mutate(data, chance)[:longest]
        return atheris.Mutate(data, longest)

    def cross(data, donor, longest, seed):
        return mutations.grafted(data, donor, random.Random(seed))[:longest]

    def splice(data, donor, longest, seed):
        chance = random.Random(seed)
        at = chance.randint(0, len(data))
        rest = chance.choice((b"", data[at:]))
        return (data[:at] + donor[chance.choice((0, at)) :] + rest)[:longest]

    longest = max(map(len, inputs)) + _LONGEST_SEED
    options = [f"-max_len={longest}", "-len_control=0", f"-artifact_prefix={FOLDER}/{name}-"]
    run = Run(name, target, seconds, _SLOWDOWN * target.seconds)
    atheris.Setup(
        [name, *options, str(corpus)],
        run.attempt,
        custom_mutator=mutate,
        custom_crossover=cross if is_document else splice,
    )
    atheris.Fuzz()


def stretched(targets, name, seconds):
    """Coverage does not lead to slow inputs, and recording it would distort their times."""
    target = targets.TARGETS[name]
    paths = sorted((FOLDER / "corpus" / name).glob("*"))
    inputs = [*targets.own_inputs(name), *map(Path.read_bytes, paths)]
    is_document = target.mutate is mutations.document
    stretch = mutations.stretched_document if is_document else mutations.stretched
    run = Run(name, target, seconds, target.seconds)
    for data in targets.kept_inputs(name):
        run.attempt(data)
    chance = random.Random()
    while True:
        data = chance.choice(inputs)
        run.attempt(stretch(data, chance))
        # Plain mutations run many times faster here than under atheris.
        for _ in range(3):
            data = target.mutate(data, chance)
            run.attempt(data)


def _loaded(way, names):
    """The table of targets, with all that they import on first use."""
    with contextlib.ExitStack() as stack:
        if way is guided:
            import atheris

            stack.enter_context(atheris.instrument_imports(include=["envprobe"]))
        from fuzz import targets

        for name in names:
            for data in targets.own_inputs(name)[:8]:
                targets.TARGETS[name].run(data)
    return targets


def main(phase, seconds, *names):
    way = {"guided": guided, "stretched": stretched}[phase]
    warnings.filterwarnings("error", "Pydantic serializer")
    targets = _loaded(way, names)
    failed = False
    for name in names:
        child = multiprocessing.get_context("fork").Process(
            target=way, args=(targets, name, float(seconds))
        )
        child.start()
        child.join()
        if child.exitcode not in (0, _FOUND):
            print(f"{name}: ended with status {child.exitcode}; see {FOLDER}/{phase}.log")
        failed |= child.exitcode != 0
    return _FOUND if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
