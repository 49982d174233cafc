"""How `--help` is laid out: the common options first, the others by subject, and an example."""

import click

COMMON = "Common options"
OWN = "More options of this command"
_UNUSED = "For other commands, and of no use here"

# In the order in which they are printed. A flag that stands nowhere here is the command's own.
SECTIONS = {
    COMMON: "--reference --regime --every --time --cluster --by --model --outcome --baseline "
    "--consecutive --output",
    OWN: "--help",
    "What counts as a change": "--confidence --tolerance --min-ratio",
    "Periods and dependent rows": "--period --outside --time-zone --panel --no-time",
    "Which columns hold what": "--features --exclude --prefix --suffix --confirm --group --class "
    "--weight --base --scale --missing --no-inputs",
    "Other layouts of SHAP values": "--long --row --vector --bias --top-k --top-k-columns",
    "With a model": "--trust-pickle --background --method --sample --categorical --missing-value",
    "Reading files": "--encoding --decimal --date-format --keep-case --disjoint",
    "Databases": "--db --table --query --where --into",
    _UNUSED: "",
}

# The flags that mean something else to one command, or matter more to it.
_EXCEPTIONS = {
    "why": {"--by": _UNUSED, "--outcome": _UNUSED, "--base": _UNUSED, "--scale": _UNUSED},
    "explain": {"--prefix": OWN, "--table": "Reading files"},
    "sql": {"--dialect": COMMON, "--table": COMMON, "--features": COMMON, "--background": OWN},
}

# The commands in the order in which they are listed.
EXAMPLES = {
    "demo": "demo -o demo.html",
    "findings": "findings shap.parquet --regime season --consecutive",
    "report": "report rows.parquet --model model.txt --regime season -o report.html",
    "why": "why rows.parquet --model model.txt --regime season --baseline spring",
    "check": "check shap.parquet --regime season --baseline spring --on input,size",
    "monitor": "monitor store shap.parquet --time departure --every 1w --reference 52",
    "importance": "importance shap.parquet --regime season -o importance.csv",
    "changes": "changes shap.parquet --regime season --baseline spring",
    "stability": "stability shap.parquet --time departure --every 1q --consecutive",
    "sizes": "sizes shap.parquet --time departure --every 1mo",
    "plan": "plan shap.parquet --regime season --precision 0.05",
    "explain": "explain rows.parquet --model model.txt -o explained.parquet",
    "summarize": "summarize shap.parquet --regime season -o summary.parquet",
    "sql": "sql rankings --dialect postgres --table shap --regime season --features hour,origin",
}

_FLAGS = [(flag, title) for title, flags in SECTIONS.items() for flag in flags.split()]
_SECTION_OF = dict(_FLAGS)
_PLACE_OF = {flag: place for place, (flag, _) in enumerate(_FLAGS)}


class Command(click.Command):
    """A command whose options are printed in sections."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write each section that has any of this command's options."""
        section_of = _SECTION_OF | _EXCEPTIONS.get(str(self.name), {})
        options = {
            max(each.opts, key=len): record
            for each in self.get_params(ctx)
            if isinstance(each, click.Option) and (record := each.get_help_record(ctx))
        }
        flags = sorted(options, key=lambda flag: _PLACE_OF.get(flag, -1))
        for title in SECTIONS:
            if lines := [options[flag] for flag in flags if section_of.get(flag, OWN) == title]:
                with formatter.section(title):
                    formatter.write_dl(lines)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """End with the example, on one line so that it can be copied."""
        with formatter.section("Example"):
            formatter.write(f"  regimelens {EXAMPLES[str(self.name)]}\n")


class Commands(click.Group):
    """The program, which lists first the commands that most users want."""

    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Their names, in the order of their examples."""
        return sorted(self.commands, key=list(EXAMPLES).index)
