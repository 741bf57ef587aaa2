"""Fits the costs that tempod ships, writes them as C++, and reports their errors.

DATA holds timings-nvidia.csv and all-to-all-nvidia.csv, which are measurements from NVIDIA's
ai-dynamo/aiconfigurator at 095f58a5 (systems/data, Apache-2.0), and our timings-h200.jsonl.gz.
The exit status is 1 if an error is over its target.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import uneven
from even import Kind, KindFit, LinkFit, fit_kinds, fit_links
from shape_cost import MORE_FROM, Array, ShapeCost

OUTPUT = Path(__file__).parents[2] / "daemon/model/fitted_costs.cc"
CONTIGUOUS_FROM = 512  # tokens a rank
PRICED = "deepgemm-masked"  # the only kernel on which idle slots were found to cost

SOURCE = """\
// Written by scripts/fit_costs/fit_costs.py; do not edit. The timings behind it are NVIDIA's, from
// ai-dynamo/aiconfigurator at 095f58a5 (Apache-2.0). The masked layout's replicas_w, a factor
// on its b2_w, and a part of each cost_error are from our own, on an H200.
#include "daemon/model/fitted_costs.h"

namespace tempod::inline model {{
namespace {{

// clang-format off
constexpr auto kKernels = std::to_array<FittedKernel>({{
{kernels}
}});

constexpr auto kLinks = std::to_array<FittedLink>({{
{links}
}});
// clang-format on

}}  // namespace

std::span<const FittedKernel> fitted_kernels() {{ return kKernels; }}
std::span<const FittedLink> fitted_links() {{ return kLinks; }}

}}  // namespace tempod::inline model
"""


def mean_error(*misses: Array) -> float:
    return float(abs(np.expm1(np.concatenate(misses))).mean())


def spread(*misses: Array) -> float:
    """What nine misses in ten stay within."""
    return float(np.percentile(abs(np.concatenate(misses)), 90))


def cost_errors(
    fits: dict[Kind, KindFit],
    links: dict[str, LinkFit],
    comparisons: dict[str, list[uneven.Comparison]],
) -> dict[Kind, float]:
    """How far one line may be off against another, if each misses by itself."""
    waves: dict[str, float] = {}
    for name, own in comparisons.items():
        kernel = name.split("-")[0]
        waves[kernel] = max(waves.get(kernel, 0), spread(*(each.waves() for each in own)))
    # A kind with one shape, or a kernel with no uneven timings, is taken to miss as others do.
    any_shape = spread(*(fit.left_out_misses for fit in fits.values()))
    errors = {}
    for kind, fit in fits.items():
        shape = spread(fit.left_out_misses) if fit.left_out_misses.size else any_shape
        memory = np.hypot(shape, waves.get(kind.kernel, max(waves.values())))
        errors[kind] = float(np.exp(np.hypot(memory, max(shape, spread(links[kind.gpu].misses)))))
    return errors


def cost_row(start: int, cost: ShapeCost, a_more: float = 0, price: float = 0) -> str:
    slopes = [cost[name] for name in ("a_h", "b_w", "b2_w", "c", "beta_w", "beta_h", "delta_h")]
    terms = [cost["a"] + a_more, *slopes, price * cost["b_w"]]
    return f"{{{start}, {cost.tile}, {', '.join(f'{term:.3g}' for term in terms)}}}"


def kernel_row(kind: Kind, fit: KindFit, error: float, price: float) -> str:
    if cost := fit.costs.get("whole-layer"):
        small, large = cost_row(0, cost), cost_row(MORE_FROM, cost, a_more=cost["a_more"])
    else:
        small = cost_row(0, fit.costs["masked"], price=price)
        large = cost_row(CONTIGUOUS_FROM, fit.costs["contiguous"])
    names = ", ".join(f'"{name}"' for name in kind)
    errors = f"{mean_error(fit.misses):.3f}, {error:.2f}"
    return f"    {{{names}, {errors},\n     {small},\n     {large}}},"


def link_row(gpu: str, link: LinkFit) -> str:
    return f'    {{"{gpu}", {link.c2:.1f}, {link.gigabytes_per_s:.0f}}},'


def meets(name: str, error: float, target: float) -> bool:
    print(f"{name:48} {error:6.1%}  {'within' if error <= target else 'OVER'} {target:.1%}")
    return error <= target


def report(
    fits: dict[Kind, KindFit], comparisons: dict[str, list[uneven.Comparison]], price: float
) -> bool:
    misses = [fit.misses for fit in fits.values()]
    left_out = [fit.left_out_misses for fit in fits.values()]
    met = [
        meets("mean error", mean_error(*misses), 0.075),
        meets("mean error of the worst kind", max(map(mean_error, misses)), 0.12),
        meets("mean error on a shape left out of the fit", mean_error(*left_out), 0.10),
    ]
    for name, own in comparisons.items():
        error = uneven.gain_error(own, price if name == PRICED else 0)
        met.append(meets(f"gain over no replicas, {name}", error, 0.03))
    priced = comparisons[PRICED]
    print(
        f"On {PRICED}, replicas cost {price:.2f} active experts. Its gain's error is "
        f"{uneven.gain_error(priced, 0):.1%} with no price, and "
        f"{uneven.left_out_gain_error(priced):.1%} with each deployment left out of the price."
    )
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path, help="the folder of timings")
    parser.add_argument("--output", type=Path, default=OUTPUT, help="default: %(default)s")
    arguments = parser.parse_args()
    try:
        fits = fit_kinds(arguments.data / "timings-nvidia.csv")
        links = fit_links(arguments.data / "all-to-all-nvidia.csv")
        pairs = uneven.read_pairs(arguments.data / "timings-h200.jsonl.gz")
    except OSError as error:
        parser.error(f"{error}; DATA must hold the three files that --help names")
    # Few of the even loads on the masked layout have a second tile.
    tile_factor = uneven.fit_tile_factor(uneven.compare(pairs, fits)[PRICED])
    for fit in fits.values():
        if "masked" in fit.costs:
            fit.costs["masked"] = fit.costs["masked"].with_tiles_times(tile_factor)
    comparisons = uneven.compare(pairs, fits)
    price = uneven.fit_price(comparisons[PRICED])
    errors = cost_errors(fits, links, comparisons)

    kernels = "\n".join(kernel_row(kind, fit, errors[kind], price) for kind, fit in fits.items())
    link_rows = "\n".join(link_row(gpu, link) for gpu, link in links.items())
    arguments.output.write_text(SOURCE.format(kernels=kernels, links=link_rows))

    for kind, fit in fits.items():
        print(f"{' '.join(kind):48} {mean_error(fit.misses):6.1%}  cost_error {errors[kind]:.2f}")
    for gpu, link in links.items():
        print(f"{gpu + ' all-to-all':48} {mean_error(link.misses):6.1%}")
    return 0 if report(fits, comparisons, price) else 1


if __name__ == "__main__":
    sys.exit(main())
