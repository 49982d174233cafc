"""Inputs that are broken in one regime, as judged by another.

One regime does not show all that is ordinary, as a monitor's reference does. So these checks ask
for more: winter after summer, or older customers after younger ones, must pass them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from .inputs import ALL_BUT_A_FEW, FAULTS, LEAST_FRACTION, LONGEST_TIMES, FaultKind, Inputs
from .moments import Bools, Floats
from .profile import Blocks, Profile

# The odds that a row is missing, or unseen, must have grown by this factor.
_LEAST_ODDS = 3
_FEWEST_ROWS = 10
# Far out is an order of magnitude, in this part of the blocks and in three at least.
_FAR, _NO_STRAY, _FEWEST_BLOCKS = 10, 0.1, 3


@dataclass(frozen=True)
class RegimeInputs:
    """One regime's inputs, as a whole and by block. `margins` are its sums."""

    whole: Inputs
    margins: Sequence[Blocks]

    @cached_property
    def blocks(self) -> Inputs:
        """Those of the first margin, which is in order of time if there is a time."""
        return Inputs.of(self.margins[0].moments, ~np.isnan(self.whole.missing))

    @cached_property
    def only_grows(self) -> Bools:
        """Whether each input does, such as the day of the year within a month."""
        return self.blocks.only_grows & self.margins[0].in_time

    def worth(self, name: str, feature: int) -> float:
        """What the rows are worth in independent ones, to the fraction missing or unseen."""
        derived = []
        for margin in self.margins:
            sums = margin.moments
            weight = (sums.of("input_present") + sums.of("input_missing"))[:, feature]
            hits = sums.of(f"input_{name}")[:, [feature]]
            centred = hits * (1 - hits / np.where(weight > 0, weight, 1)[:, None])
            squares = weight**2 / sums.rows
            own = replace(sums.with_values(hits, hits, centred), weight=weight)
            derived.append(margin._replace(moments=replace(own, weight_squared=squares)))
        clusters = [len(x.moments.rows) for x in self.margins if x.ids and not x.in_time]
        effective = Profile.of(derived).n_effective[0]
        return float(np.nanmin([self.whole.rows[feature], effective, *clusters]))


@np.errstate(all="ignore")
def broken_inputs(
    a: RegimeInputs, b: RegimeInputs, among: Bools, alpha: float
) -> dict[int, FaultKind]:
    """The first fault in `b` of each of some features. `alpha` is for all of their tests."""
    among = among & ~np.isnan(a.whole.missing + b.whole.missing)
    if not among.any():
        return {}
    chance = alpha / (2 * among.sum())
    enough = (a.whole.rows >= _FEWEST_ROWS) & (b.whole.present >= _FEWEST_ROWS)
    arrived = (a.whole.missing >= ALL_BUT_A_FEW) & (b.whole.missing < 1 / 2) & enough
    found: dict[FaultKind, Bools] = {
        "missing": _grew("missing", a, b, among, chance),
        "unseen": _grew("unseen", a, b, among, chance),
        "text": b.whole.holds_labels & ~np.isnan(a.whole.mean),
        "stuck": _is_stuck(b, a),
        "alive": _is_stuck(a, b) | arrived,
        "range": _is_far_out(a, b) & enough,
    }
    faults: dict[int, FaultKind] = {}
    for kind in FAULTS:
        for feature in np.flatnonzero(found[kind] & among).tolist():
            faults.setdefault(feature, kind)
    return faults


def _grew(name: str, a: RegimeInputs, b: RegimeInputs, among: Bools, chance: float) -> Bools:
    """A likelihood-ratio test of two fractions.

    An outage within `b` would count as its noise and so hide itself. If nothing had changed, its
    rows would depend on each other as those of `a` do.
    """
    before, after = getattr(a.whole, name), getattr(b.whole, name)
    more_odds = after * (1 - before) > _LEAST_ODDS * before * (1 - after)
    found: Bools = among & more_odds & (after - before >= LEAST_FRACTION)
    for feature in np.flatnonzero(found).tolist():
        rows = np.array([a.whole.rows[feature], b.whole.rows[feature]])
        sizes = rows * a.worth(name, feature) / rows[0]
        fractions = np.array([before[feature], after[feature]])
        pooled = np.average(fractions, weights=sizes)
        divergence = special.rel_entr([fractions, 1 - fractions], [[pooled], [1 - pooled]])
        found[feature] = special.chdtrc(1, 2 * sizes @ divergence.sum(axis=0)) <= 2 * chance
    return found


def _is_stuck(still: RegimeInputs, other: RegimeInputs) -> Bools:
    """One value, for far more rows than the other regime ever keeps one or could by chance."""
    value, rows = still.whole.least, still.whole.present
    found = (value == still.whole.greatest) & (rows >= _FEWEST_ROWS) & (other.whole.std > 0)
    if not found.any():
        return np.asarray(found)
    run = other.blocks.constant_for
    through = np.cumsum(np.nan_to_num(other.blocks.present), axis=0)
    ahead = np.vstack([np.zeros_like(rows), through])
    first: Floats = np.take_along_axis(ahead, np.arange(1, len(run) + 1)[:, None] - run, axis=0)
    outlasts = rows > LONGEST_TIMES * (through - first).max(axis=0)
    return np.asarray(found & outlasts & ~other.whole.may_rest_at(value, rows))


def _is_far_out(a: RegimeInputs, b: RegimeInputs) -> Bools:
    """Values an order of magnitude beyond the range of `a`, or all that much nearer to zero."""
    old, new = a.whole, b.whole
    reach = _FAR * np.max([old.greatest - old.least, abs(old.least), abs(old.greatest)], axis=0)
    low, high = old.least - reach, old.greatest + reach
    larger = ((new.least < low) | (new.greatest > high)) & (old.std > 0)
    is_bulk = abs(old.mean) > old.std / 2
    smaller = is_bulk & (abs(old.mean) > _FAR * np.maximum(abs(new.least), abs(new.greatest)))
    smaller &= (new.std > 0) & (old.std > 0)
    if not (larger | smaller).any():
        return np.asarray(larger)
    beyond = ((b.blocks.least < low) | (b.blocks.greatest > high)).sum(axis=0)
    blocks = len(b.blocks.least)
    larger &= beyond >= max(_NO_STRAY * blocks, min(_FEWEST_BLOCKS, blocks))
    return np.asarray((larger | smaller) & ~(a.only_grows & b.only_grows))
