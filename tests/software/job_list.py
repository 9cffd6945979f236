"""Reads jobs.txt, whose first lines describe its format."""
import re
from dataclasses import dataclass, field
from pathlib import Path

MARKS: set[str] = {"quick", "libgc", "own-malloc", "collected"}


class ListError(Exception):
    pass


@dataclass
class Job:
    name: str
    executable: str  # how the file name of the program under test begins
    packages: list[str] = field(default_factory=list)
    marks: set[str] = field(default_factory=set)
    script: str = ""


def read_heading(line: str) -> Job:
    heading = re.fullmatch(r"([\w.+-]+)\s*(?:\((\S+)\))?\s*:(.*)", line)
    if heading is None:
        raise ListError("expected 'NAME: PACKAGE...', or an indented command")
    job = Job(heading[1], heading[2] or heading[1])
    for word in heading[3].split():
        if not word.startswith("+"):
            job.packages.append(word)
        elif word[1:].lower() in MARKS:
            job.marks.add(word[1:].lower())
        else:
            raise ListError(f"{word} is not one of +{', +'.join(sorted(MARKS))}")
    return job


def add_line(jobs: list[Job], line: str) -> None:
    if not line or line.startswith("#"):
        return
    if not line[0].isspace():
        job = read_heading(line)
        if any(other.name == job.name for other in jobs):
            raise ListError(f"there is already a job called {job.name}")
        jobs.append(job)
    elif jobs:
        jobs[-1].script += re.sub(r"^(\t|  ?)", "", line) + "\n"
    else:
        raise ListError("this command comes before the first job's heading")


def read_jobs(path: Path) -> list[Job]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ListError(f"{path} is not UTF-8: {error}") from None
    jobs: list[Job] = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            add_line(jobs, line.rstrip())
        except ListError as error:
            raise ListError(f"{path}:{number}: {error}") from None
    if not jobs:
        raise ListError(f"{path} has no jobs")
    return jobs
