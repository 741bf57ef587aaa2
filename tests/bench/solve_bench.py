"""Compares tempoctl's one-batch policies with each other and with HiGHS, in one run.

Makespans are modelled; solve times are measured. The built-in cases are synthetic.
"""

import argparse
import gzip
import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from batch_cases import SAME_TOKENS, Problem, Shape, make_problems, make_same_token_problems
from batch_milp import makespan, solve_milp

Answer = dict[str, Any]

POLICIES = ("tempo", "tempo-fast", "token-lp", "metro")
SAME_TOKEN_POLICIES = ("same-step", "metro", "tempo")
PROBLEM_KEYS = ("ranks", "phy2log", "cost", "counts", "speeds")
SCALED_SHAPE = Shape(ranks=32, slots=320, experts=256, top_k=8)
SHAPES = (
    Shape(ranks=8, slots=80, experts=64, top_k=6),
    Shape(ranks=16, slots=96, experts=64, top_k=6),
    Shape(ranks=8, slots=288, experts=256, top_k=8),
    Shape(ranks=32, slots=288, experts=256, top_k=8),
    SCALED_SHAPE,
    Shape(ranks=64, slots=320, experts=256, top_k=8),
    Shape(ranks=144, slots=288, experts=256, top_k=8),
)
SAME_TOKEN_SHAPES = (
    Shape(ranks=4, slots=72, experts=64, top_k=6),
    Shape(ranks=8, slots=160, experts=128, top_k=8),
    Shape(ranks=8, slots=288, experts=256, top_k=8),
    Shape(ranks=16, slots=288, experts=256, top_k=8),
)


def read_problems(path: Path) -> list[Problem]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    lines = enumerate(data.splitlines(), start=1)
    return [{"name": f"line {number}", **json.loads(line)} for number, line in lines if line]


def run_policy(tempoctl: Path, policy: str, problems: list[Problem]) -> list[Answer]:
    lines = [json.dumps({key: p[key] for key in PROBLEM_KEYS if key in p}) for p in problems]
    done = subprocess.run(
        [tempoctl, "solve", "-", "--json", "--policy", policy],
        input="\n".join(lines) + "\n",
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise SystemExit(f"{tempoctl} failed under {policy}: {done.stderr.strip()}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def print_comparison(problems: list[Problem], answers: dict[str, list[Answer]]) -> None:
    """Makespans are computed again here, so that no solver scores its own answer."""
    times = {
        solver: np.array([makespan(p, a["tokens"]) for p, a in zip(problems, own, strict=True)])
        for solver, own in answers.items()
    }
    best = np.min(list(times.values()), axis=0)
    print(f"{len(problems)} batches. gap: makespan over the best that any solver found.")
    print("certified: makespan over the solver's own bound. proved: the two are equal.\n")
    columns = ("gap mean", "gap max", "certified", "proved", "median us", "p99 us")
    print(f"{'solver':<12}" + "".join(f"{column:>11}" for column in columns))
    for solver, own in answers.items():
        bounds = np.array([answer["lower_bound_us"] for answer in own])
        if solver in POLICIES and (wrong := np.flatnonzero(bounds > best * (1 + 1e-9))).size:
            raise SystemExit(f"{problems[wrong[0]]['name']}: {solver}'s bound is above a dispatch")
        gaps, certified = times[solver] / best, times[solver] / np.maximum(bounds, 1e-9)
        proof = f"{certified.mean():11.5f}{np.mean(certified < 1 + 2e-6):11.1%}"
        if solver not in ("tempo", "HiGHS"):
            proof = f"{'-':>11}" * 2
        median, p99 = np.percentile([answer["solve_us"] for answer in own], [50, 99])
        print(f"{solver:<12}{gaps.mean():11.5f}{gaps.max():11.4f}{proof}{median:11.1f}{p99:11.1f}")


def compare(
    tempoctl: Path, policies: tuple[str, ...], problems: list[Problem], milp_seconds: float
) -> None:
    answers = {policy: run_policy(tempoctl, policy, problems) for policy in policies}
    answers["HiGHS"] = [solve_milp(problem, milp_seconds) for problem in problems]
    print_comparison(problems, answers)


def print_same_tokens(tempoctl: Path, layers: int, seed: int, milp_seconds: float) -> None:
    for phase, sizes in SAME_TOKENS.items():
        print(f"\nRanks with the same tokens, in {phase}: {sizes[0]} to {sizes[-1]} (synthetic).")
        problems = [
            problem
            for shape in SAME_TOKEN_SHAPES
            for problem in make_same_token_problems(shape, sizes, layers, seed)
        ]
        compare(tempoctl, SAME_TOKEN_POLICIES, problems, milp_seconds)


def print_scaling(tempoctl: Path, seed: int) -> None:
    print("\ntempo, with ten times the ranks, slots and experts (synthetic):")
    print(f"{'ranks x slots':<16}{'certified':>11}{'median us':>11}{'mean us':>11}")
    rows = []
    for shape in (SCALED_SHAPE, SCALED_SHAPE.times(10)):
        answers = run_policy(tempoctl, "tempo", make_problems(shape, layers=8, seed=seed))
        times = [answer["solve_us"] for answer in answers]
        certified = np.mean([a["makespan_us"] / a["lower_bound_us"] for a in answers])
        rows.append(np.array([np.median(times), np.mean(times)]))
        label = f"{shape.ranks} x {shape.slots // shape.ranks}"
        print(f"{label:<16}{certified:11.5f}{rows[-1][0]:11.1f}{rows[-1][1]:11.1f}")
    median, mean = rows[1] / rows[0]
    print(f"{'ratio':<27}{median:11.1f}{mean:11.1f}")


def print_all_policies(args: argparse.Namespace) -> None:
    if args.cases:
        problems = read_problems(args.cases)
    else:
        problems = [p for shape in SHAPES for p in make_problems(shape, args.layers, args.seed)]
    print(f"Cases: {args.cases or 'synthetic'}. HiGHS gets {args.milp_seconds:g} s for each.")
    compare(args.tempoctl, POLICIES, problems, args.milp_seconds)
    print_scaling(args.tempoctl, args.seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tempoctl", type=Path, default=Path("build/bin/tempoctl"))
    parser.add_argument("--cases", type=Path, help="problems, one a line; may be gzipped")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--layers", type=int, default=2, help="synthetic layers for each shape")
    parser.add_argument("--milp-seconds", type=float, default=2, help="HiGHS's limit for a batch")
    parser.add_argument("--same-tokens", action="store_true", help="only same-step's comparison")
    args = parser.parse_args()
    if not args.tempoctl.is_file():
        parser.error(f"{args.tempoctl} is missing; run make, or name it with --tempoctl")
    if args.cases and not args.cases.is_file():
        parser.error(f"{args.cases} is not a file")
    if args.cases and args.same_tokens:
        parser.error("--same-tokens has cases of its own; leave out --cases")

    if not args.same_tokens:
        print_all_policies(args)
    if not args.cases:
        print_same_tokens(args.tempoctl, args.layers, args.seed, args.milp_seconds)


if __name__ == "__main__":
    main()
