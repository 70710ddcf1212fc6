title: The FloWPS compendium
author: the FloWPS compendium developers
copyright: "2027"
only_build_toc_files: true

execute:
  execute_notebooks: "off"  # papermill executes them before the build

bibtex_bibfiles:
  - references.bib

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

html:
  home_page_in_navbar: true

sphinx:
  config:
    # Listed in full to exclude sphinx_thebe, whose script throws an error on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_external_toc
      - sphinx-mathjax-offline
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinxcontrib.bibtex
    autodoc_typehints: none
    autodoc_member_order: bysource
    bibtex_reference_style: author_year
    html_theme_options:
      navbar_persistent: []
      use_download_button: false
    html_copy_source: false
    html_use_index: false
    myst_heading_anchors: 3
    # Sphinx's own attribute field would read "a, b" as the type "a," of an attribute "b".
    napoleon_custom_sections: [[Attributes, params_style]]
    napoleon_use_param: false
    napoleon_use_rtype: false
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    strip_signature_backslash: true  # keeps the last underscore of fitted attributes
    nitpick_ignore_regex: [["py:class", ".*"]]  # the types in docstrings are prose
