"""Runs one job on one allocator, and judges the result."""
import ctypes
import difflib
import os
import shlex
import shutil
import signal
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from job_list import Job

HERE = Path(__file__).resolve().parent
FORMS: list[str] = ["croft", "background", "collect", "collect-only"]
PR_SET_CHILD_SUBREAPER = 36


@dataclass
class Fact:
    """A line from witness.c."""
    pid: int
    topic: str
    value: str
    executable: str


@dataclass
class Trial:
    status: int | None  # None if it ran out of time
    output: str
    errors: str
    launched: list[int]
    facts: list[Fact]
    seconds: float
    peak_kib: int

    def collections(self) -> int:
        return sum(int(fact.value) for fact in self.facts if fact.topic == "collections")

    def messages(self) -> list[str]:
        return [line for line in self.errors.splitlines() if line.startswith("croft: ")]


def collects(form: str) -> bool:
    return form.startswith("collect")


def prepare(stage: Path, build: Path) -> None:
    """Copies everything to where a server that gives up root can still read it."""
    stage.chmod(0o755)
    os.umask(0o022)
    (stage / "lib/croft").mkdir(parents=True)
    for name in "libcroft.so", "croft/libgc.so.1", "croft/libcroft-collect.so":
        shutil.copyfile(build / "lib" / name, stage / "lib" / name)
    compiler = ["cc", "-O1", "-fno-builtin", "-D_GNU_SOURCE", f"-I{HERE.parents[1]}/include"]
    subprocess.run([*compiler, HERE / "launch.c", "-o", stage / "launch"], check=True)
    subprocess.run([*compiler, "-shared", "-fPIC", HERE / "witness.c", "-o", stage / "witness.so"],
                   check=True)
    (stage / "data").mkdir()
    subprocess.run(["sh", HERE / "make-data.sh"], cwd=stage / "data", check=True)
    # Whatever a job leaves behind becomes this process's child, even if it has left the session.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_children() -> None:
    while children := Path("/proc/thread-self/children").read_text().split():
        for child in map(int, children):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def settings(stage: Path, form: str) -> list[str]:
    """The variables that `croft run` would set, and the witness."""
    library = "croft/libcroft-collect.so" if collects(form) else "libcroft.so"
    options = [os.environ.get("CROFT_OPTIONS", ""), "background" if form == "background" else ""]
    return [f"LD_PRELOAD={'' if form == 'glibc' else f'{stage}/lib/{library}:'}{stage}/witness.so",
            *(f"{name}={value}" for name, value in os.environ.items() if name.startswith("GC_")),
            *(["CROFT_COLLECT=only"] if form == "collect-only" else []),
            f"SOFTWARE_WITNESS={stage}/witness.log",
            f"CROFT_OPTIONS={','.join(filter(None, options))}",
            *([] if form == "glibc" else [f"LD_LIBRARY_PATH={stage}/lib/croft"])]


def execute(script: str, stage: Path, limit: float) -> int | None:
    work = stage / "work"
    work.mkdir()
    work.chmod(0o777)
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(work), "TMPDIR": str(work),
                   "LANG": "C.UTF-8", "TZ": "UTC", "DATA": str(stage / "data"),
                   "PORT": str(free_port())}
    try:
        with open(stage / "output", "wb") as output, open(stage / "errors", "wb") as errors:
            return subprocess.run(["bash", "-c", script], cwd=work, env=environment,
                                  stdin=subprocess.DEVNULL, stdout=output, stderr=errors,
                                  start_new_session=True, timeout=limit).returncode
    except subprocess.TimeoutExpired:
        return None
    finally:
        end_children()
        subprocess.run(["chmod", "-R", "u+w", work], check=True)
        shutil.rmtree(work)


def run_trial(job: Job, form: str, stage: Path, limit: float) -> Trial:
    def read(name: str) -> str:
        return (stage / name).read_text(errors="backslashreplace")

    for log in stage / "witness.log", stage / "launch.log":
        log.write_text("")
        log.chmod(0o666)
    launch = shlex.join([f"{stage}/launch", f"{stage}/launch.log", "env", *settings(stage, form)])
    status = execute(f"LAUNCH=({launch}); . {shlex.quote(f'{HERE}/verbs.sh')}\n{job.script}",
                     stage, limit)
    launches = [line.split() for line in read("launch.log").splitlines()]
    facts = [line.split(" ", 3) for line in read("witness.log").splitlines()]
    return Trial(status, read("output"), read("errors"),
                 launched=[int(pid) for pid, _, _ in launches],
                 facts=[Fact(int(pid), topic, value, Path(path).name)
                        for pid, topic, value, path in facts],
                 seconds=sum(float(seconds) for _, seconds, _ in launches),
                 peak_kib=max((int(peak) for _, _, peak in launches), default=0))


def fault_in_proof(job: Job, form: str, trial: Trial) -> str | None:
    starts = [fact for fact in trial.facts if fact.topic == "malloc"]
    if not any(fact.executable.startswith(job.executable) for fact in starts):
        seen = ", ".join(sorted({fact.executable for fact in starts})) or "nothing"
        return f"the preload did not reach {job.executable}; it reached {seen}"
    if not trial.launched:
        return "nothing was measured: the job must stop its server"
    if not set(trial.launched) <= {fact.pid for fact in starts}:
        return "one of the commands ignored the preload"
    if form == "glibc":
        return None
    if collects(form):
        # A program that frees all its blocks may never need a collection.
        missed = trial.messages() or (form == "collect-only" and trial.collections() == 0)
        return "it was not collected" if "collected" in job.marks and missed else None
    for fact in starts:
        if fact.value != "croft" and "own-malloc" not in job.marks:
            return f"Croft did not serve malloc in {fact.executable}"
    collectors = {fact.value for fact in trial.facts if fact.topic == "libgc"}
    if "other" in collectors or ("libgc" in job.marks and not collectors):
        return "Croft did not serve libgc's calls"
    return "Croft complained" if trial.messages() else None


def find_fault(job: Job, form: str, trial: Trial, on_glibc: Trial) -> str | None:
    if trial.status is None:
        return "it did not end in time"
    if trial.status != 0:
        return f"it ended with status {trial.status}"
    if not trial.output:
        return "it printed nothing to compare"
    if trial.output != on_glibc.output:
        changes = difflib.unified_diff(on_glibc.output.splitlines(), trial.output.splitlines(),
                                       "glibc", form, n=0, lineterm="")
        return "\n".join(["its output differs", *list(changes)[:12]])
    return fault_in_proof(job, form, trial)
