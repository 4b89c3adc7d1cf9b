"""Times, counts and untrusted names as text for a terminal."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `--help` imports this module, and must not wait for pydantic
    from figleaf.results import Alert, Mail


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """Spells out control characters, with which a file name could rewrite the screen."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def alert_name(alert: "Alert") -> str:
    return alert.list if alert.category is None else f"{alert.list} (category {alert.category})"


def mail_name(mail: "Mail") -> str:
    subject = mail.subject and f'"{mail.subject}"'
    return ", ".join(
        filter(None, (f"from {mail.sender or 'an unknown sender'}", mail.date, subject))
    )
