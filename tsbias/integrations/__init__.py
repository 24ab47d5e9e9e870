"""tsbias inside other people's models."""

from tsbias.integrations.survey import Acceleration, accelerate

__all__ = ["Acceleration", "accelerate"]
