"""What a check found."""

from dataclasses import dataclass, field


@dataclass
class Verdict:
    # How many things were looked at, by what they are. A check that had nothing to look at has failed.
    judged: dict[str, int] = field(default_factory=dict)
    # The worst that was measured, before any tolerance, by what it is.
    worst: dict[str, float] = field(default_factory=dict)
    breaches: list[str] = field(default_factory=list)

    def count(self, what: str, number: int) -> None:
        self.judged[what] = self.judged.get(what, 0) + number
        self.require(number > 0, f"there were no {what} to judge")

    def measure(self, what: str, value: float) -> None:
        self.worst[what] = max(self.worst.get(what, 0), value)

    def require(self, holds: object, breach: str) -> None:
        if not holds:
            self.breaches.append(breach)

    def add(self, other: "Verdict") -> None:
        for what, number in other.judged.items():
            self.judged[what] = self.judged.get(what, 0) + number
        for what, value in other.worst.items():
            self.measure(what, value)
        self.breaches += other.breaches


def clock(at: float) -> str:
    """A time as the logs have it, without the date."""
    return f"{at // 3600 % 24:02.0f}:{at // 60 % 60:02.0f}:{at % 60:06.3f}"
