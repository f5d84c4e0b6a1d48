"""Measure where a command's time goes, without ever stopping or signalling it.

A few times a second it reads each thread's times from /proc, and the Python stacks of those that
ran. PTRACE_INTERRUPT would show compiled code where perf events are forbidden, but it is not used:
like a signal, it ends `epoll_wait` with EINTR and cuts a write to a pipe short.
"""

import contextlib
import os
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from envprobe.tracing.process import proc
from envprobe.tracing.process.process_tree import Process, ProcessTree
from envprobe.tracing.ptrace import calls
from envprobe.tracing.timing.code_places import (
    IMPORTS,
    Place,
    ProcessCode,
    is_compiling,
    is_interpreter,
    library,
    place_of_stack,
)
from envprobe.tracing.timing.machine_load import MachineLoad
from envprobe.tracing.timing.perf_events import (
    PERIOD,
    PerfEvents,
    PerfUnavailable,
    spare_descriptors,
)

_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 0.02, 0.1
# Sampling may use these seconds, and then this share of the command's time on one CPU.
_FREE_SECONDS, _BUDGET = 0.025, 0.006
_IDLE = 0.25
_WAKING_SECONDS = 0.0001
# The buffers of the perf events hold about 13 seconds.
_LONGEST_PAUSE = 10.0
_SLOW_INTERVAL = 0.5


@dataclass
class Thread:
    ran: float = 0.0
    waited: float = 0.0
    place: Place | None = None
    """Where its Python stack last was."""
    is_compiling: bool = False
    stack_top: int | None = None
    outer_words: tuple[int, ...] = ()
    starter: Place | None = None
    cpus: frozenset[int] = frozenset()


@dataclass
class Totals:
    ran: float = 0.0
    waited: float | None = None
    startup: float = 0.0
    compiling: float = 0.0
    steady: float = 0.0
    steady_ready: float = 0.0
    disk_wait: float = 0.0
    threads: int = 0
    swapped: int | None = None
    read_stacks: bool = False
    places: defaultdict[Place, float] = field(default_factory=lambda: defaultdict(float))
    by_cpus: defaultdict[frozenset[int], float] = field(default_factory=lambda: defaultdict(float))
    vectors: defaultdict[Place, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    starters: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


class Profiler:
    def __init__(self, tree: ProcessTree) -> None:
        """Make it before the command's first process calls exec."""
        self.totals, self.load = Totals(), MachineLoad()
        self.gaps: list[str] = []
        self.usage: tuple[float, float, int] | None = None
        """User seconds, system seconds and major faults, from waiting for the first process."""
        self.perf: PerfEvents | None = None
        self._tree = tree
        self._threads: dict[Process, dict[int, Thread]] = defaultdict(dict)
        self._code: dict[Process, tuple[object, ProcessCode]] = {}
        self._addresses: dict[int, list[int]] = defaultdict(list)
        self._exited: list[tuple[Process, int, Thread, float]] = []
        self._began = self._last = self._slow_due = self._taken_at = time.monotonic()
        self._allowance, self._ready = _FREE_SECONDS, 0.0
        # Each holds a descriptor, and the tracer must not run out of them.
        self._most_open = min(128, spare_descriptors())
        self._is_x86 = os.uname().machine == "x86_64"
        self.due = self._began + _SHORTEST_INTERVAL
        if not os.path.exists("/proc/self/task"):
            self.due = float("inf")
            self.gaps.append("measuring threads, waiting and each library needs Linux's /proc")
            return
        with self._guarded():
            try:
                self.perf = PerfEvents(tree.top.pid)
            except PerfUnavailable as why:
                self.gaps.append(f"compiled code is timed with its caller or thread, because {why}")

    def close(self) -> None:
        self.due = float("inf")
        if self.perf:
            self.perf.close()
        while self._code:
            self._code.popitem()[1][1].close()

    def thread_started(self, process: Process, tid: int) -> None:
        """Call it at a traced thread's first stop."""
        if self.due != float("inf") and tid != process.pid and (context := calls.context(tid)):
            thread = self._threads[process].setdefault(tid, Thread())
            thread.stack_top = None if thread.ran > PERIOD / 2 else thread.stack_top or context.sp

    def thread_exiting(self, process: Process, tid: int) -> None:
        """Only the main thread's exit opens the process's maps or memory. That is slow, and before
        Linux 5.7 it waits for an exec, which itself waits for the other threads to be reaped."""
        if self.due == float("inf"):
            return
        with self._guarded():
            threads = self._threads[process]
            thread = threads.setdefault(tid, Thread())
            if (ran := self._read_times(process, tid, thread)) > PERIOD / 2:
                if thread.stack_top and process in self._code:
                    thread.outer_words = self._code[process][1].outer_words(thread.stack_top)
                thread.stack_top = None
                self._exited.append((process, tid, thread, ran))
            if tid == process.pid:
                self._catch_up()

    def sample(self) -> None:
        if self.due == float("inf"):
            return
        used, now, ran = time.thread_time(), time.monotonic(), self.totals.ran
        seconds = max(now - self._last, 1e-6)
        self.due = now + min(max((now - self._began) / 50, _SHORTEST_INTERVAL), _LONGEST_INTERVAL)
        with self._guarded():
            self._sample(now)
        # A command that is idle, or short of CPUs, is sampled less often.
        rate = _BUDGET * min(1.0, max(_IDLE, (self.totals.ran - ran) / seconds))
        self._allowance = min(_FREE_SECONDS, self._allowance + rate * seconds)
        self._allowance -= time.thread_time() - used + _WAKING_SECONDS
        self.due = max(self.due, now + min(-self._allowance / rate, _LONGEST_PAUSE))

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.gaps.append(f"a bug in envprobe stopped the profiler: {error!r}"[:300])
            self.close()

    def _sample(self, now: float) -> None:
        totals, seconds, self._last = self.totals, now - self._last, now
        self._catch_up()
        for process in [each for each in self._threads if each.ended is not None]:
            del self._threads[process]
            if process in self._code:
                self._code.pop(process)[1].close()
        ran = {each: self._sample_process(each) for each in list(self._tree.alive.values())}
        # A sample can arrive before the kernel has added to its thread's time.
        living = {tid for threads in self._threads.values() for tid in threads}
        for tid in self._addresses.keys() - living:
            del self._addresses[tid]
        totals.threads = max(totals.threads, len(living))
        working = [each for each in ran if each.does_work]
        active = [each for each in working if ran[each]] or working
        mains = [self._threads[each].get(each.pid) or Thread() for each in active]
        importing = [each for each in mains if each.place is IMPORTS]
        if 2 * len(importing) > len(mains):
            totals.startup += seconds
            totals.compiling += seconds * sum(t.is_compiling for t in importing) / len(importing)
        else:
            totals.steady += seconds
            totals.steady_ready += self._ready
        if self._ready < seconds / 2 and any(_state(each.pid) == "D" for each in working):
            totals.disk_wait += seconds - self._ready
        self._ready = 0.0
        if now >= self._slow_due and working:
            self._slow_due = now + _SLOW_INTERVAL
            self._sample_slowly(
                working, max(working, key=lambda each: sum(ran[each].values())), ran
            )

    def _sample_slowly(
        self, working: list[Process], busiest: Process, ran: dict[Process, dict[int, float]]
    ) -> None:
        sizes = [proc.status(each.pid).get("VmSwap") for each in working]
        if known := [1024 * int(size.split()[0]) for size in sizes if size]:
            self.totals.swapped = max(self.totals.swapped or 0, sum(known))
        if threads := ran[busiest]:
            tid = max(threads, key=threads.__getitem__)
            fields = _stat(busiest.pid, tid)
            if fields[:1] == ["R"] and len(fields) > 36:
                self.load.note_clock(int(fields[36]))

    def _sample_process(self, process: Process) -> dict[int, float]:
        """Return the seconds for which each of its threads ran since the last sample, if any."""
        old, names = self._threads[process], proc.names(process.pid, "task")
        threads = self._threads[process] = {n: old.get(n) or Thread() for n in map(int, names)}
        times = ((tid, self._read_times(process, tid, each)) for tid, each in threads.items())
        ran = {tid: seconds for tid, seconds in times if seconds > 0}
        code = self._code_of(process) if ran and process.is_python else None
        stacks = code.stacks if code else None
        states = stacks.threads() if stacks else {}
        for tid, seconds in ran.items():
            thread = threads[tid]
            if stacks and tid in states and (stack := stacks.stack(states[tid])):
                thread.place, thread.is_compiling = place_of_stack(stack), is_compiling(stack)
                self.totals.read_stacks = True
            elif stacks and tid == process.pid and thread.place is None and not process.forked:
                thread.place = IMPORTS
            if sys.platform == "linux":
                with contextlib.suppress(OSError):
                    thread.cpus = frozenset(os.sched_getaffinity(tid))
            self._attribute(process, tid, thread, seconds)
        return ran

    def _read_times(self, process: Process, tid: int, thread: Thread) -> float:
        """Return the seconds for which it ran since it was last read."""
        words = proc.read(f"/proc/{process.pid}/task/{tid}/schedstat").split()
        totals, waited = self.totals, thread.waited
        # A kernel that does not keep these figures has no such file, or shows three zeros.
        if len(words) == 3 and words[2] != b"0":
            ran, waited = int(words[0]) / 1e9, max(waited, int(words[1]) / 1e9)
            totals.waited = (totals.waited or 0.0) + waited - thread.waited
        else:
            ran = sum(map(int, _stat(process.pid, tid)[11:13])) / os.sysconf("SC_CLK_TCK")
        more = max(0.0, ran - thread.ran)
        self._ready += more + waited - thread.waited
        totals.ran += more
        thread.ran, thread.waited = thread.ran + more, waited
        return more

    def _attribute(self, process: Process, tid: int, thread: Thread, ran: float) -> None:
        totals, code = self.totals, self._code_of(process)
        addresses = self._addresses.pop(tid, ())
        if process.does_work:
            totals.by_cpus[thread.cpus] += ran
        if code and thread.stack_top and thread.ran > PERIOD / 2:
            thread.outer_words, thread.stack_top = code.outer_words(thread.stack_top), None
        if code and thread.outer_words:
            thread.starter, thread.outer_words = code.starter_of(thread.outer_words), ()
        if thread.starter and thread.place is None and not is_interpreter(thread.starter):
            totals.starters[thread.starter.name] += ran
        if thread.place is IMPORTS:
            totals.places[IMPORTS] += ran
        elif self.perf and code:
            for address in addresses:
                place = code.at(address, self._taken_at)
                if place and thread.place and is_interpreter(place):
                    place = thread.place
                elif place and self._is_x86:
                    totals.vectors[place][code.vector_bits(address)] += 1
                if place:
                    totals.places[place] += PERIOD
        elif place := thread.place or thread.starter:
            totals.places[place] += ran
        elif process.program:
            totals.places[library(process.program.real_path)] += ran

    def _catch_up(self) -> None:
        """Take the kernel's samples, and count the last work of the threads that have exited."""
        for tid, address in self.perf.take() if self.perf else ():
            self._addresses[tid].append(address)
        self._taken_at = time.monotonic()
        while self._exited:
            self._attribute(*self._exited.pop())

    def _code_of(self, process: Process) -> ProcessCode | None:
        program = process.program
        if process in self._code and self._code[process][0] is not program:
            self._code.pop(process)[1].close()
        if process not in self._code:
            if program is None or len(self._code) >= self._most_open:
                return None
            is_python = program.is_python and not program.emulated
            self._code[process] = (program, ProcessCode(process.pid, is_python))
        return self._code[process][1]


def _stat(pid: int, tid: int) -> list[str]:
    """The fields of proc_pid_stat(5) from the third on."""
    return proc.text(pid, f"task/{tid}/stat").rpartition(")")[2].split()


def _state(pid: int) -> str:
    return "".join(_stat(pid, pid)[:1])
