"""What 0 means in a ground truth. This imports nothing heavy, so that a command's help can list it."""

from enum import StrEnum


class Zero(StrEnum):
    BACKGROUND = "background"
    REGION = "region"
    UNKNOWN = "unknown"
