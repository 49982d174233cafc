"""From a game about a runway to what drives a model in each regime.

Open it with `marimo edit examples/tour.py`, or run it with `python examples/tour.py`.
It needs marimo, scikit-learn and the `shap` extra.
"""

import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="A tour of regimelens")

with app.setup:
    from datetime import date, timedelta

    import marimo as mo
    import numpy as np
    import polars as pl
    import shap
    from sklearn.linear_model import LinearRegression

    import regimelens as rl


@app.cell(hide_code=True)
def _():
    mo.md("""
    # From Shapley values to regimes

    ## A game

    Three aircraft share a runway, which must be as long as the largest needs. Who pays what?
    The Shapley value charges each what it adds on arrival, averaged over all orders of arrival.
    """)
    return


@app.cell
def _():
    needs = {"small": 100, "medium": 200, "large": 300}

    def runway(users):
        return max((needs[user] for user in users), default=0)

    fees = rl.exact_cooperative_shapley(needs, runway)
    print("Runway fees:", {user: round(fee, 2) for user, fee in fees.items()})
    return


@app.cell(hide_code=True)
def _():
    mo.md("""
    ## A model is a game

    The players are features, and a coalition is worth the mean prediction when only its features
    are known. For a linear model, that comes to **coefficient × (value − mean value)**.

    Here is a model of a bond's daily return, on simulated data. For the last year of three, credit
    spreads swing four times as widely.
    """)
    return


@app.cell
def _():
    _rng = np.random.default_rng(0)
    days = pl.Series("day", [date(2021, 1, 1) + timedelta(days=n) for n in range(1095)])
    _moves = _rng.normal(size=(len(days), 4))
    _moves[days.dt.year() == 2023, 1] *= 4
    X = pl.DataFrame(_moves, schema=["rates", "spreads", "equities", "oil"])
    _returns = _moves @ [-6, -2, 3, 0.5] + _rng.normal(1, 2, size=len(days))

    model = LinearRegression().fit(X, _returns)
    values = rl.linear_shap(dict(zip(X.columns, model.coef_, strict=True)), X)
    mo.plain(values.head())
    return X, days, model, values


@app.cell(hide_code=True)
def _():
    mo.md("""
    ## Does shap agree?

    shap gets every row as its background too. Left to itself, it would sample a hundred.
    """)
    return


@app.cell
def _(X, model, values):
    _background = shap.maskers.Independent(X.to_numpy(), max_samples=len(X))
    _theirs = shap.LinearExplainer(model, _background)(X.to_numpy())
    gap = np.abs(values.to_numpy() - _theirs.values).max()
    print(f"Largest difference from shap: {gap:.1e}")
    return


@app.cell(hide_code=True)
def _():
    mo.md("""
    ## The axioms, computed

    Only the Shapley value is **efficient** (the shares add up), **symmetric** (equals get the
    same), fair to **dummies** (who adds nothing gets nothing) and **additive** over games. To give
    each axiom something to check, a twin of the medium aircraft and a helicopter join the game.
    An even split fails; the model's values add up to its predictions.
    """)
    return


@app.cell
def _(X, model):
    fleet = {"small": 100, "medium": 200, "twin": 200, "large": 300, "helicopter": 0}

    def length(users):
        return max((fleet[user] for user in users), default=0)

    fair = rl.shapley.check_axioms(fleet, length, second_game=len)
    even = rl.shapley.check_axioms(fleet, length, allocation=dict.fromkeys(fleet, 60))
    for _axiom in ("efficiency", "symmetry", "dummy", "additivity"):
        print(f"Residual of {_axiom}: {getattr(fair, _axiom):.1e}")
    print(f"An even split overcharges the helicopter by {even.dummy:g}")

    explanation = rl.explain(model, X)
    adds_up = rl.shapley.check_axioms(explanation, predictions=model.predict(X))
    print("SHAP values add up to the predictions:", adds_up.passed)
    return (explanation,)


@app.cell(hide_code=True)
def _():
    mo.md("""
    ## One day, and all days

    The waterfall walks from the mean prediction to one day's. The bars average the size of such
    steps over all days.
    """)
    return


@app.cell
def _(days):
    row = mo.ui.slider(0, len(days) - 1, value=1000, label="Day", debounce=True, show_value=True)
    mo.output.replace(row)
    return (row,)


@app.cell
def _(explanation, row):
    rl.plot.overview(explanation, row.value)
    return


@app.cell(hide_code=True)
def _():
    mo.md("""
    ## Regimes

    One average over three years hides that the last was different. `summarize` takes each year as
    a regime, and allows for days that depend on their neighbours.
    """)
    return


@app.cell
def _(days, values):
    summary = rl.summarize(values.with_columns(days), regime=rl.periods("day", every="1y"))
    print(summary)
    return (summary,)


@app.cell
def _(summary):
    mo.vstack([rl.plot.importance(summary), rl.plot.changes(summary), rl.plot.ranks(summary)])
    return


if __name__ == "__main__":
    app.run()
