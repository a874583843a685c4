"""The limits that keep a small file from claiming a large share of the machine."""

from fxsvd.errors import FxFormatError
from fxsvd.operators.stored import MAX_SIDE

# What may be unpacked at any ratio. A gzip file can hold text, which costs far more a byte to read.
FREE_EXPANSION = {"gzip": 16 << 20, "npz": 64 << 20}
EXPANSION_RATIO = 100
FREE_SIDE = 1 << 24
SIDE_PER_ENTRY = 16


def check_expansion(container: str, packed: int, unpacked: int) -> None:
    """Refuse compressed data that unpacks like a bomb."""
    free = FREE_EXPANSION[container]
    if unpacked > free + EXPANSION_RATIO * packed:
        raise FxFormatError(
            f"{packed} compressed bytes unpack to {unpacked} or more, past the limit of "
            f"{free >> 20} MiB plus {EXPANSION_RATIO} times their size; "
            "if you trust the file, store it uncompressed"
        )


def check_shape(shape: tuple[int, ...], entries: int) -> None:
    """Refuse what is no matrix, and a shape that its stored entries cannot account for."""
    if len(shape) != 2:
        raise FxFormatError(f"the array has shape {shape}; a matrix has two dimensions")
    if min(shape) < 1:
        raise FxFormatError(f"the matrix is empty: its shape is {shape[0]}x{shape[1]}")
    if max(shape) > min(MAX_SIDE, FREE_SIDE + SIDE_PER_ENTRY * entries):
        raise FxFormatError(
            f"the shape {shape[0]}x{shape[1]} with {entries} entries is past the limit of "
            f"{FREE_SIDE} rows or columns plus {SIDE_PER_ENTRY} for each entry, up to {MAX_SIDE}; "
            "remove the empty rows and columns"
        )
