"""Sphinx's settings. `make docs` builds the site, which loads nothing from another host."""

import sys
import tomllib
from pathlib import Path

from pygments.lexers.special import TextLexer
from sphinx.highlighting import lexer_classes

_ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(_ROOT))

project = "speechnorms"
release = tomllib.loads((_ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "docs.generated"]

myst_enable_extensions = ["deflist", "html_image"]
myst_heading_anchors = 4  # Links use the anchors that GitHub gives to headings.
smartquotes = False  # It would turn the two hyphens of an option into a dash.
highlight_language = "text"
lexer_classes["csv"] = TextLexer  # Pygments has no lexer for CSV.

default_role = "literal"  # Docstrings put names in single backticks.
autodoc_typehints = "none"
# scikit-learn adds the excluded methods, whose docstrings link to its own manual.
autodoc_default_options = {"members": True, "exclude-members": "set_fit_request, set_score_request"}
autodoc_preserve_defaults = True
napoleon_use_param = False  # Several parameters may share one description.
napoleon_custom_sections = ["Returns", "Yields"]  # Ours hold sentences, and not a type.
add_module_names = False

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = html_css_files = ["site.css"]
html_show_copyright = False
html_copy_source = False
