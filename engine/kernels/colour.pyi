from ...schema.types import Array

def adjust(pixels: Array, order: Array, amounts: Array, out: Array) -> None:
    """Write a changed copy of uint8 or float32 pixels, of shape `(count, 3)`, to `out`.

    `amounts` holds the factors of brightness, contrast and saturation, then the turns of hue.
    `order` holds their indices, in the order of application. Only uint8 is clipped.
    """
