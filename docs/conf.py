project = "wsncosim"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
root_doc = "contents"
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"
html_theme_options = {"page_width": "1200px"}
html_show_copyright = False
