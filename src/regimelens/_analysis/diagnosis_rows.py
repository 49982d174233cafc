"""What `diagnose` is given, made regular: a table that holds inputs beside their SHAP values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw

from .._base import RegimelensError, listing, option
from .._engines import MemoryTable, Table, as_cohorts, open_table
from .._plan import (
    Arguments,
    ModelValues,
    Pairs,
    as_names,
    bare_model,
    make_plan,
    pair_columns,
    pair_names,
    refuse_model_options,
    selected_names,
    shap_columns,
)
from .._scan import FrameExecutor, TableExplainer, check_regimes, scan
from ..shapley._internal import input_names, is_sparse, prepare, read_rows
from .analysis import Analysis, listed


@dataclass(frozen=True)
class DiagnosisRows:
    """The rows to diagnose.

    Attributes:
        table: The inputs, the roles, and the values unless the model is to make them.
        pairs: Which values belong to which input.
        arguments: What to make the plan of.
        model: The model made ready, if there is one.
    """

    table: Table
    pairs: Pairs
    arguments: Arguments
    model: TableExplainer | None = None

    @property
    def stored(self) -> bool:
        """Whether the values came with the rows, and so may be those of another model."""
        return self.arguments.model is None


def rows_to_diagnose(
    data: Any, asked: Arguments, baseline: Any, prefix: str, suffix: str
) -> DiagnosisRows:
    """Take a frame, with or without SHAP columns, or an Explanation."""
    if asked.model is None:
        refuse_model_options(background=asked.background, method=asked.method, sample=asked.sample)
    if (table := open_table(data)) is None:
        return _explanation(data, asked)
    if asked.features is not None and not isinstance(asked.features, Mapping):
        asked = replace(asked, features=selected_names(table, asked.features))
    mapped = isinstance(asked.features, Mapping)
    if asked.model is not None and not (mapped or shap_columns(table, prefix, suffix)):
        return _explained(table, asked, baseline)
    pairs = pair_columns(table, asked.features, prefix, suffix, groups=asked.groups)
    output = asked.output if asked.model is None else None
    arguments = _of_values(asked, pairs, list(pairs.value_columns.values()), output)
    if asked.model is None:
        return DiagnosisRows(table, pairs, arguments)
    for_model = replace(asked, features=pairs.input_columns, groups=pairs.whole_groups)
    model = _ready(table, _with_all_inputs(table, for_model), for_sums=False)
    return DiagnosisRows(table, pairs, arguments, model)


def _of_values(asked: Arguments, pairs: Pairs, features: Any, output: Any) -> Arguments:
    if asked.sample is not None or asked.method == "sampled":
        raise RegimelensError(
            f"These rows have their SHAP values already, so {option('sample')} and "
            f"{option('method', 'sampled')} do not apply. Leave them out, or drop those values."
        )
    own = replace(asked, features=features, groups=pairs.added or None, output=output)
    return replace(own, model=None, background=None, method="auto")


def _with_all_inputs(table: Table, asked: Arguments) -> Arguments:
    """A model that knows its inputs gets them all, whichever are diagnosed."""
    columns = [str(table.names[position]) for position in table.own]
    return replace(asked, features=None) if input_names(bare_model(asked.model), columns) else asked


def _ready(table: Table, asked: Arguments, *, for_sums: bool) -> TableExplainer:
    """Read the model as `summarize` does."""
    values = make_plan(asked, table, "means").values
    assert isinstance(values, ModelValues)
    return TableExplainer.of(values, table, for_sums=for_sums)


def _explained(table: Table, asked: Arguments, baseline: Any) -> DiagnosisRows:
    """The scan will run the model, whose players are the features."""
    _check_regimes(table, asked, baseline)
    arguments = _with_all_inputs(table, asked)
    model = _ready(table, arguments, for_sums=True)
    players = model.explainer.members
    groups = {name: own for name, own in players.items() if own != [name]}
    pairs = pair_names({name: name for name in players}, table.names, asked.features, groups)
    return DiagnosisRows(table, pairs, arguments, model)


def _check_regimes(table: Table, asked: Arguments, baseline: Any) -> None:
    """The model is the costly part, so the regimes are counted and found before it runs."""
    labels = Arguments(regime=asked.regime, missing=asked.missing)
    analysis = Analysis(scan(make_plan(labels, table, "rows"), FrameExecutor(table)))
    check_regimes(len(analysis.names))
    for label in listed(baseline) or [baseline]:
        analysis.position(label)


def _explanation(explanation: Any, asked: Arguments) -> DiagnosisRows:
    if (
        as_cohorts(explanation)
        or getattr(explanation, "data", None) is None
        or not hasattr(explanation, "base_values")
    ):
        raise RegimelensError(
            "A diagnosis needs the model's inputs. Pass a frame that holds them, or an Explanation "
            f"with its data, not this {type(explanation).__name__}."
        )
    table = MemoryTable.of_array(explanation)
    assert table.shape is not None
    names = as_names(() if table.explained is None else table.explained)
    names = names or tuple(f"x{j}" for j in range(table.shape[1] if table.shape[1:] else 0))
    columns = input_columns(explanation.data, names)
    pairs = pair_names(
        {str(name): name for name in names}, list(columns), asked.features, asked.groups
    )
    for name, column in columns.items():
        table.attach(column, name)
    arguments = _of_values(asked, pairs, None, asked.output)
    if asked.model is None:
        return DiagnosisRows(table, pairs, arguments)
    output = getattr(explanation, "output", None) if asked.output is None else asked.output
    explainer = prepare(
        asked.model,
        explanation.data,
        background=asked.background,
        groups=pairs.whole_groups,
        output=output,
        method=asked.method,
    )
    if explainer.needs_background:
        explainer = explainer.with_background(explanation.data)
    if len(explainer.columns) != len(columns):
        raise RegimelensError(f"The model takes other inputs than {listing(columns)}. Check it.")
    is_array = not isinstance(read_rows(explanation.data, "The data"), nw.DataFrame)
    if is_array and not pairs.whole_groups:
        # An array's columns have no names but those of the Explanation.
        explainer = replace(explainer, columns=list(columns), players=list(columns))
    held = explainer.select(explanation.data)
    return DiagnosisRows(
        table, pairs, arguments, TableExplainer(explainer, table, (), held, drawn=False)
    )


def input_columns(data: Any, features: Sequence[Any]) -> dict[str, Any]:
    """The data of an Explanation of these features, as columns by name."""
    rows: Any = read_rows(data, "The Explanation's data")
    if isinstance(rows, nw.DataFrame):
        return {str(name): rows.get_column(name).to_native() for name in rows.columns}
    # With groups there are more columns than features, and `explain` has numbered them.
    names = features if rows.shape[1] == len(features) else [f"x{j}" for j in range(rows.shape[1])]
    return dict(zip(map(str, names), (rows.toarray() if is_sparse(rows) else rows).T, strict=True))
