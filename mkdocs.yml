# `make docs` builds the site. scripts/site_hooks.py adds the README and fills in the two references.
site_name: regimelens
strict: true
# The pages then open from a folder. Only the search needs a server, such as `mkdocs serve`.
use_directory_urls: false
hooks: [scripts/site_hooks.py]
extra_css: [site.css]

theme:
  name: readthedocs
  # It would be fetched from the network.
  highlightjs: false
  navigation_depth: 3

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: { permalink: true, toc_depth: 4 }
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - tutorial.md
  - Guides:
      - broken-inputs.md
      - accuracy.md
      - why.md
      - drivers.md
      - segments.md
      - versions.md
      - monitoring.md
      - warehouses.md
  - Words and results: [glossary.md, results.md, figures.md]
  - What it reads: [inputs.md, models.md, files.md, sql.md, shapley.md]
  - How far to trust it: [methods.md, error-rates.md, performance.md, limits.md, alternatives.md]
  - Reference: [api.md, command-line.md, summary-format.md, architecture.md, changelog.md]
