"""Amounts of memory as people write them."""

from typing import Annotated

import typer


def parse_size(text: str) -> int:
    from pydantic import ByteSize, TypeAdapter

    try:
        return int(TypeAdapter(ByteSize).validate_python(text))
    except ValueError:
        raise typer.BadParameter(f"'{text}' is not a size such as 4GB") from None


MaxMemory = Annotated[
    int | None,
    typer.Option(
        parser=parse_size, metavar="SIZE", help="Such as 4GB.", show_default="what the machine or container has free"
    ),
]
