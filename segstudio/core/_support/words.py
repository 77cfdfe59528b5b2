"""Numbers in sentences."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def dimensions(shape: tuple[int, ...]) -> str:
    """An array's shape as people give a picture's: width first."""
    return "×".join(map(str, shape[::-1]))


def format_k(k: float) -> str:
    return f"{k:,.0f}" if k >= 100 else f"{k:.3g}"


def figure(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
