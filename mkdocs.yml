# `make docs` builds the manual into site/. Paths are those of the repository; Utilities/manual_hooks.py arranges that.
site_name: VirtualChimaera
strict: true
use_directory_urls: false  # so that site/index.html opens without a server
hooks:
  - Utilities/manual_hooks.py

nav:
  - Overview: README.md
  - Using it:
      - docs/tutorial.md
      - docs/inputs.md
      - docs/usage.md
      - docs/notebooks.md
      - docs/specifications.md
      - docs/export.md
      - docs/anatomy.md
  - Looking up:
      - docs/glossary.md
      - docs/reference.md
      - docs/formats.md
  - Method and evidence:
      - docs/method.md
      - docs/results.md
      - docs/experiments.md
  - Developing:
      - docs/architecture.md
      - docs/extending.md
  - CHANGELOG.md
  - CREDITS.md

# A strict build fails on each of these warnings.
validation:
  omitted_files: warn
  not_found: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the theme would fetch its fonts from the network
  logo: Resources/VirtualChimaera.png
  favicon: Resources/VirtualChimaera.png
  palette:
    primary: white
  features:
    - content.code.copy
    - navigation.sections

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # Headings get the anchors that GitHub gives them.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., VirtualChimaera]
          options:
            allow_inspection: false  # the source is only read, since the panel cannot be imported outside Slicer
            docstring_style: google
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
