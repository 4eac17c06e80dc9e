"""Arguments and options that several commands share, as annotations for their parameters."""

from typing import Annotated

from typer import Argument, Option

WORLD = "world"  # the default of `Model`

File = Annotated[
    str,
    Argument(
        metavar="FILE", help="A CSV, TSV, text, Excel, Parquet or JSON Lines file; - for a pipe."
    ),
]
Model = Annotated[
    str,
    Option("--model", "-m", metavar="MODEL", help="A model file, or world for the bundled one."),
]
Threads = Annotated[
    int | None, Option(metavar="N", min=1, help="Threads to use.  [default: the usable cores]")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

Column = Annotated[
    str | None, Option(metavar="NAME", help="The column of text, unless only one can be meant.")
]
Label = Annotated[
    str | None, Option(metavar="NAME", help="The column of labels, unless only one can be meant.")
]
Weight = Annotated[
    str | None, Option(metavar="NAME", help="A column that says how much each row counts.")
]
Sheet = Annotated[
    str | None, Option(metavar="NAME", help="A workbook's sheet, by name or by number from 1.")
]
Encoding = Annotated[
    str | None,
    Option(metavar="NAME", help="A text file's encoding, such as cp1252.  [default: detected]"),
]
NoHeader = Annotated[
    bool, Option("--no-header", help="Every row is data. The columns are named 1, 2 and so on.")
]
HeaderRow = Annotated[
    int | None,
    Option(metavar="N", min=1, help="The row of column names, from 1.  [default: detected]"),
]
Separator = Annotated[
    str | None,
    Option(metavar="CHAR", help="A text file's separator, such as ; or tab.  [default: detected]"),
]
NameFormat = Annotated[
    str,
    Option(
        metavar="auto|surname|given-first|surname-first",
        help="How to read each name. auto decides for each text; surname scores every text whole.",
    ),
]
Given = Annotated[
    str | None,
    Option(metavar="NAME", help="A column of given names; --column then holds surnames."),
]
Details = Annotated[
    bool,
    Option("--details", help="Add the parsed given name and surname, and whether that is known."),
]
Groups = Annotated[
    str | None,
    Option(metavar="FILE", help="Your own grouping of labels: a table of label and group."),
]

Top = Annotated[int, Option(metavar="K", min=1, help="Give the K likeliest labels.")]
Level = Annotated[
    str | None, Option(metavar="region", help="Answer in regions, if the model has them.")
]
Prior = Annotated[
    str | None,
    Option(
        metavar="FILE|auto",
        help="Reweight to a population: a table of label and share, or auto for the input's own.",
    ),
]
Coverage = Annotated[
    float | None,
    Option(metavar="C", help="Add the smallest sets that hold the true label this often, as 0.9."),
]
MinProbability = Annotated[
    float,
    Option(metavar="P", help="Give no label under this probability; the status is uncertain."),
]
