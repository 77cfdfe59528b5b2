"""Numbers in sentences."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_k(k: float) -> str:
    return f"{k:,.0f}" if k >= 100 else f"{k:.3g}"
