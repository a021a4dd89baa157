"""How grstool scales: with threads, without AVX-512, and with ten times the work in each dimension.

python -m scripts.bench_scaling [FOLDER [JOB ...]]
"""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

from scripts.bench_data import REFERENCE, SIMULATE, make, shell
from scripts.bench_jobs import JOBS, Job
from scripts.benchmark import measure, ours, work_in

HASWELL = "NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx,+avx2,+bmi,+bmi2,+fma,+popcnt,+lzcnt,+sse4.2"
THREADED = ["bed", "bed-32", "genome-wide", "untidy", "pgen", "pgen-dosages", "vcf", "bgen", "narrow-bgen", "pairs"]
CLOCKED = (
    "import atexit, time; from grstool.cli.app import main;"
    " atexit.register(lambda: print(time.process_time(), time.thread_time(), file=open('clocks.txt', 'w'))); main()"
)
SAMPLES_A_SECOND = 500
DRAW = SIMULATE + " --people {people} --variants {variants} --out g"
SCORE = "grstool score --weights g.weights.tsv"
TRAIT = " --causal 20 --heritability 0.3 --prevalence 0.3"
MOSAICS = f"{SIMULATE} --vcf {REFERENCE} --extract real.ids --people {{people}} --out g"
# Each job's usual size, what makes its input, and its command.
GROWTH = {
    "score, bed": (
        {"people": 20_000, "variants": 20_000, "scores": 2},
        DRAW + " --scores {scores}",
        f"{SCORE} --bfile g",
    ),
    "score, VCF.gz": ({"people": 5000, "variants": 4000}, DRAW + " --export vcf", f"{SCORE} --vcf g.vcf.gz"),
    "score, haplotype model": ({"people": 3000}, MOSAICS, "grstool score --bfile g --model haplotype-model.model"),
    "score, network": ({"people": 20_000}, MOSAICS, "grstool score --bfile g --model masked-mlp.model"),
    "train-haplotype-model": (
        {"people": 300},
        MOSAICS,
        "grstool train-haplotype-model --bfile g --weights real.w --proxies real.proxies.tsv",
    ),
    "select-proxies": (
        {"people": 10_000, "variants": 100},
        DRAW + " --linked 50",
        "grstool select-proxies --bfile g --weights g.weights.tsv",
    ),
    "corrupt": ({"people": 20_000, "variants": 10_000}, DRAW, "grstool corrupt --bfile g --rate 0.1"),
    "mrs-fit (pairs grow 100×)": ({"people": 5000, "variants": 200}, DRAW + TRAIT, "grstool mrs-fit --bfile g"),
    "evaluate": (
        {"people": 200_000},
        SIMULATE + " --people {people} --variants 20 --out g" + TRAIT,
        "grstool evaluate --scores g.genetic.tsv --pheno g.pheno.tsv",
    ),
}


def serial_seconds(job: Job) -> np.ndarray:
    """CPU time in all and on the main thread with two threads, and time under the interpreter's lock with one."""
    both = ours(job).replace("grstool", f"python -c {shlex.quote(CLOCKED)}", 1) + " --quiet"
    sampled = f"py-spy record --gil --nonblocking -r {SAMPLES_A_SECOND} -f raw -o locked.txt -- {ours(job, 1)}"
    runs = []
    for _ in range(3):
        shell(both)
        subprocess.run(sampled, shell=True, capture_output=True)  # it may exit with 1 as its child ends
        locked = sum(int(line.split()[-1]) for line in Path("locked.txt").read_text().splitlines())
        Path("locked.txt").unlink()
        runs.append([*np.loadtxt("clocks.txt"), locked / SAMPLES_A_SECOND])
    return np.median(runs, axis=0)


def threads(names: list[str]) -> None:
    """Two one-thread runs at once show what the machine itself loses with both cores busy."""
    make("tiny")
    start, start_serial = min(measure(ours(JOBS["small"]))[0] for _ in range(9)), serial_seconds(JOBS["small"])
    print(f"Start-up: {start:.2f} s\n")
    print("| Job | 1 thread | 2 threads | Speed-up | Machine's limit | Main thread | Locked | 2 threads, no AVX-512 |")
    print("|---|---|---|---|---|---|---|---|")
    for job in map(JOBS.__getitem__, names):
        make(job.needs)
        commands = ours(job, 1), ours(job), f"{ours(job, 1)}2 & {ours(job, 1)}; wait", f"{HASWELL} {ours(job)}"
        one, two, both, older = np.min([[measure(command)[0] for command in commands] for _ in range(5)], axis=0)
        gain, limit = (one - start) / (two - start), 2 * (one - start) / (both - start)
        work, main, locked = np.maximum(serial_seconds(job) - start_serial, 0)
        shares = f"{main / work:.0%} | {locked / work:.0%}"
        cells = f"{one:.2f} s | {two:.2f} s | {gain:.2f}× | {limit:.2f}× | {shares} | {older:.2f} s"
        print(f"| {job.title} | {cells} |", flush=True)


def growth() -> None:
    make("robust")
    print("\n| Job | Usual size | 10× people | 10× variants | 10× scores |\n|---|---|---|---|---|")
    for title, (size, recipe, command) in GROWTH.items():
        cells = []
        for larger in (None, "people", "variants", "scores"):
            if larger in (None, *size):
                shell(recipe.format(**{name: count * (10 if name == larger else 1) for name, count in size.items()}))
                cells.append("{:.1f} s, {:,.0f} MB".format(*measure(f"{command} --threads 2 --out o")))
        usual = " × ".join(f"{count:,}" for count in size.values())
        print(f"| {title}, {usual} | {' | '.join((cells + ['–'] * 3)[:4])} |", flush=True)


if __name__ == "__main__":
    work_in(sys.argv[1] if sys.argv[1:] else "bench")
    threads(sys.argv[2:] or THREADED)
    if not sys.argv[2:]:
        growth()
