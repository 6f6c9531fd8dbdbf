site_name: kerasurgeon-rl
theme: readthedocs
nav:
  - index.md
  - agents.md
  - classifiers.md
  - surgery.md
  - method.md
  - commands.md
  - api.md
  - formats.md
  - benchmarks.md
  - architecture.md
  - contributing.md
markdown_extensions:
  - mkdocs-click
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
