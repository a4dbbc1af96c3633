"""Fill in an HTML page. It has no scripts and nothing to fetch, and users' text stays text."""

import datetime
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from alphafair import __version__

_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_RIGHT_TO_LEFT_RUN = re.compile(rf"([{_RIGHT_TO_LEFT}](?:[\s=\u200c\u200d]*[{_RIGHT_TO_LEFT}])*)")


def render(
    template: str, title: str, source: str, owner: str | None, purpose: str | None, **context: Any
) -> str:
    """``template`` extends base.html, which heads the page with its source, date and owner."""
    environment = Environment(
        loader=PackageLoader("alphafair.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["isolated"] = _isolated
    date = datetime.date.today().isoformat()
    stamp = {"Source": source, "Date": date, "Owner": owner, "Purpose": purpose}
    return environment.get_template(template).render(
        title=title, source=source, stamp=stamp, version=__version__, **context
    )


def _isolated(text: str) -> Markup:
    """Keep Persian, Arabic or Hebrew words from turning round the figures beside them."""
    parts = _RIGHT_TO_LEFT_RUN.split(str(text))
    return Markup().join(
        Markup("<bdi>{}</bdi>").format(part) if index % 2 else part
        for index, part in enumerate(parts)
    )
