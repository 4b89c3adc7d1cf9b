"""The templates of self-contained HTML pages."""

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from figleaf.outputs.formatting import alert_name, clock, mail_name, printable
from figleaf.results import labels_of


def template(name: str) -> Template:
    pages = Environment(
        loader=PackageLoader("figleaf.outputs"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"name": printable, "clock": clock, "alert": alert_name, "labels": labels_of}
    pages.filters |= {"count": "{:,}".format, "mail": mail_name}
    return pages.get_template(name)
