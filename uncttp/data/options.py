"""How to read a data file."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class DataOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    task: Annotated[
        str | None,
        Meta(
            title="Data",
            description="A task file (TOML), or a preset: sarcasm, humor, phrasebank.",
            extra={"keyword": "StrPath"},
        ),
    ] = None
    labels: Annotated[
        tuple[str, ...], Meta(title="Data", description="The labels, as a,b. Default: those in the data, sorted.")
    ] = ()
    text_column: Annotated[
        tuple[str, ...], Meta(title="Data", description="Its name, or number from 1; repeat it for several.")
    ] = ()
    label_column: Annotated[str | None, Meta(title="Data", description="Its name, or number from 1.")] = None
    label_separator: Annotated[
        Annotated[str, Meta(min_length=1)] | None,
        Meta(title="Data", description="What stands between a text's several labels, such as ';'. Or none."),
    ] = None
    group_column: Annotated[
        str | None,
        Meta(title="Data", description="Rows that share its value, such as an author, stay on one side of a split."),
    ] = None
    encoding: Annotated[str | None, Meta(title="Data", description="Of a text file. Default: UTF-8.")] = None
    delimiter: Annotated[
        str | None, Meta(title="Data", description="One character, or tab. Default: found from the file.")
    ] = None
    no_header: Annotated[bool, Meta(title="Data", description="The first row is data.")] = False
    quote: Annotated[
        Annotated[str, Meta(min_length=1, max_length=1)] | None,
        Meta(title="Data", description="The mark around a quoted text, such as an apostrophe. Default: a double one."),
    ] = None
    no_quotes: Annotated[bool, Meta(title="Data", description="Quotation marks are ordinary text.")] = False
    trust_quotes: Annotated[
        bool, Meta(title="Data", description="A quoted text may hold lines that look like rows.")
    ] = False
    extra_cells: Annotated[
        Literal["join", "keep"] | None,
        Meta(title="Data", description="Those past the last column's name: join them to it, or keep them apart."),
    ] = None
    member: Annotated[
        str | None, Meta(title="Data", description="Which sheet of a workbook, or file in a zip, to read.")
    ] = None
    text_in_each: Annotated[
        Literal["line", "file"] | None,
        Meta(title="Data", description="For .txt files with no labels: whether each line is a text, or each file."),
    ] = None
    skip_invalid: Annotated[
        bool, Meta(title="Data", description="Go on without rows whose text or label is empty or unknown.")
    ] = False
