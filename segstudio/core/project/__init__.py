"""A project: images found by content, settings, and every verdict, in one SQLite file."""

from segstudio.core.project.entries import ImageState, ProjectImage
from segstudio.core.project.settings import ProjectSettings
from segstudio.core.project.store import Change, Project

__all__ = ["Change", "ImageState", "Project", "ProjectImage", "ProjectSettings"]
