"""A table as a LaTeX fragment, and the document that includes them all."""

from collections.abc import Sequence

from tfdbench.report.render.text import format_rows
from tfdbench.report.rendered_figure import RenderedFigure
from tfdbench.report.score_tables import UNDER_TRAINED_MARK
from tfdbench.report.table import Table

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        UNDER_TRAINED_MARK: r"\textdagger{}",
        "±": r"$\pm$",
        "λ": r"$\lambda$",
    }
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # at the start of a row, \\ would take these as its arguments
    | {chr(code): " " for code in range(32)}
)
_MAX_NARROW_COLUMNS = 4
_FLOATS_PER_PAGE = 3  # LaTeX can defer only a limited number


def render_latex(table: Table) -> str:
    span, keys = len(table.measures), len(table.keys)
    starts = range(1 + keys, 1 + keys + span * len(table.groups), span)
    groups = [rf"\multicolumn{{{span}}}{{c}}{{{_escape(group)}}}" for group in table.groups]
    measure_lines = [
        " ".join(rf"\cmidrule(lr){{{start}-{start + span - 1}}}" for start in starts),
        _format_row([*[""] * keys, *map(_escape, table.measures * len(groups))]),
    ]
    # In a document of two columns, a wide table spans both, or it would be scaled down until it is illegible.
    environment = "table*" if span * len(groups) > _MAX_NARROW_COLUMNS else "table"
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        rf"\begin{{{environment}}}[tbp]",
        r"\centering",
        rf"\caption{{{_escape(table.title)}. {_escape(table.caption_notes)}}}",
        rf"\label{{tab:{table.slug.replace('_', '-')}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * keys}{'c' * span * len(groups)}}}",
        r"\toprule",
        _format_row([*map(_escape, table.keys), *groups]),
        *(measure_lines if any(table.measures) else []),
        r"\midrule",
        *map(_format_row, format_rows(table, _escape, {1: r"\textbf{{{}}}", 2: r"\underline{{{}}}"})),
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def render_latex_document(sections: Sequence[Table | RenderedFigure]) -> str:
    text = "".join(
        render_latex(section) if isinstance(section, Table) else _escape(section.title) for section in sections
    )
    lines = [r"\documentclass{article}", r"\usepackage[T1]{fontenc}", r"\usepackage[margin=2cm]{geometry}"]
    lines += [
        r"\usepackage{booktabs,graphicx}",
        *(_declare_character(character) for character in sorted(set(text)) if ord(character) > 127),
    ]
    lines.append(r"\begin{document}")
    for count, section in enumerate(sections, start=1):
        include = rf"\input{{{section.slug}.tex}}" if isinstance(section, Table) else _format_figure(section)
        lines.append(include)
        if count % _FLOATS_PER_PAGE == 0:
            lines.append(r"\clearpage")
    return "\n".join([*lines, r"\end{document}"]) + "\n"


def _format_figure(figure: RenderedFigure) -> str:
    image = rf"\includegraphics[width=\linewidth,height=0.85\textheight,keepaspectratio]{{{figure.slug}.pdf}}"
    return rf"\begin{{figure}}[tbp]\centering{image}\caption{{{_escape(figure.title)}.}}\end{{figure}}"


def _declare_character(character: str) -> str:
    """Return a declaration that prints the code point of `character` if pdflatex has no glyph for it."""
    declare = rf"\DeclareUnicodeCharacter{{{ord(character):04X}}}{{(U+{ord(character):04X})}}"
    return rf"\ifcsname u8:\detokenize{{{character}}}\endcsname\else{declare}\fi"


def _escape(text: str) -> str:
    return text.translate(_ESCAPES)


def _format_row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"
