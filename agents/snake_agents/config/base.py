"""What all settings are made of."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Fraction = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Schedule(Settings):
    """A value that moves from `start` to `end` during training. A plain number stays constant."""

    start: Fraction
    end: Fraction
    until: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of the budget after which it stays at `end`."""
    shape: Literal["linear", "geometric"] = "linear"

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, value: Any) -> Any:
        if isinstance(value, dict | Schedule):
            return value
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
            raise ValueError("use a number from 0 to 1, or a table of start, end, until and shape")
        return {"start": value, "end": value}

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.shape == "geometric" and 0 in (self.start, self.end):
            raise ValueError("a geometric schedule needs a start and an end above 0")
        return self

    def __call__(self, progress: float) -> float:
        share = min(progress / self.until, 1.0)
        if self.shape == "geometric":
            return float(self.start * (self.end / self.start) ** share)
        return self.start + (self.end - self.start) * share
